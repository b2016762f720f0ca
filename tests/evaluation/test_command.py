"""`dmsg evaluate` with the starter model, on slates made from the sample catalog's categories."""

import csv
import json
import re
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

from dmsg.cli import main
from dmsg.inference.generator import generate
from dmsg.inference.request import SlateRequest
from dmsg.starter import SAMPLE_CATALOG
from dmsg.training.data.directory import SourceSlate, read_dataset, write_dataset
from dmsg.training.evaluation.plan import Plan
from dmsg.training.evaluation.run import evaluate
from dmsg_catalog.build import build_catalog


def run(*args, **env):
    return CliRunner(env=env).invoke(main, ["evaluate", *map(str, args)], catch_exceptions=False)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    by_category = defaultdict(list)
    with SAMPLE_CATALOG.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            by_category[row["category"]].append((row["id"], row["title"], row["category"]))
    groups = {name: rows[:8] for name, rows in list(by_category.items())[::3][:8]}
    slates = [
        SourceSlate(split, prompt.format(name), [row[0] for row in rows[start : start + 4]])
        for name, rows in groups.items()
        for split, prompt, start in (
            ("train", "{}", 0),
            ("train", "new {}", 1),
            ("validation", "[/] {} $", 2),
        )
    ]
    folder = tmp_path_factory.mktemp("data")
    write_dataset(
        folder, ("id", "title", "category"), [row for rows in groups.values() for row in rows], slates
    )
    return folder


@pytest.fixture(scope="module")
def full(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "new"
    options = [
        "--baselines",
        "popularity,dense,neighbours",
        "--freshness",
        "0,1",
        "--orders",
        "--steps",
        "1,50",
    ]
    result = run(data, "--size", 4, "--out", out, *options, COLUMNS="80")
    assert result.exit_code == 0, result.output
    return result.stdout, out, json.loads((out / "evaluation.json").read_text())


def test_the_tables_show_the_json_figures_uncut(full):
    text, _, report = full
    for name, figures in report["systems"].items():
        assert re.search(rf"^{name} .*{figures['mean']['bert_score']:.3f} ±", text, re.MULTILINE)
        assert re.search(rf"^{name} .*{figures['mean']['coverage']:.3f} ", text, re.MULTILINE)
    assert report["verdict"]["summary"] in " ".join(text.split())


def test_the_report_follows_the_request_fields(full):
    report = full[2]
    ours, sweep, orders = report["systems"]["dmsg"], report["freshness_sweep"], report["orders"]
    assert report["setup"]["judge"] == "text"  # no item recurs here, whatever the model was trained on
    assert list(report["systems"])[-3:] == ["dense, shuffled", "neighbours, shuffled", "dmsg"]
    assert ours["mean"]["bert_score"] > report["systems"]["popularity"]["mean"]["bert_score"] + 0.1
    assert sweep["0"]["mean"]["freshness"] < sweep["1"]["mean"]["freshness"]
    assert ours == orders["centroid"] == report["steps"]["50"] != report["steps"]["1"]
    assert orders["shuffle"]["mean"]["bert_score"] == pytest.approx(ours["mean"]["bert_score"], abs=1e-6)
    assert orders["shuffle"]["mean"]["map_sim"] != ours["mean"]["map_sim"]
    assert np.mean(report["repeats"]["all_prompts"]["new"]) == pytest.approx(ours["mean"]["freshness"])
    exposure = report["exposure"]["dmsg"]
    mean_popularity = np.diff(exposure["share"], prepend=0) @ exposure["popularity"]
    assert mean_popularity == pytest.approx(ours["mean"]["item_popularity"])


@pytest.mark.parametrize("name", ["freshness", "exposure", "repeats"])
def test_each_plot_draws_dmsg_in_blue(full, name):
    pixels = imread(full[1] / f"{name}.png")
    assert (pixels[..., 2] - pixels[..., 0] > 0.4).sum() > 1000


def test_the_slates_scored_are_the_slates_served(data, model):
    dataset = read_dataset(data)
    catalog, ids = build_catalog(dataset.items, model.space), dataset.items.table["id"].to_pylist()
    hits = []
    for seed in range(5 * len(dataset.validation)):
        example = dataset.validation[seed // 5]
        [slate] = generate(model, catalog, [SlateRequest(prompt=example.prompt, size=3, seed=seed)])
        hits.append(sum(ids.index(item.id) in example.rows for item in slate.items) / 3)
    figures = evaluate(data, model, Plan(size=3, baselines=(), freshness=())).systems["dmsg"]
    assert figures.mean["hit_precision"] == pytest.approx(np.mean(hits))
    assert figures.spread["hit_precision"] == pytest.approx(np.reshape(hits, (-1, 5)).mean(1).std())


def test_a_float_judge_scores_the_same_slates_a_little_differently(data, model, full):
    plan = Plan(size=4, baselines=(), freshness=(), judge_encoder=model.manifest.encoder.name)
    judged, usual = evaluate(data, model, plan).systems["dmsg"].mean, full[2]["systems"]["dmsg"]["mean"]
    assert judged["hit_precision"] == usual["hit_precision"]
    assert 0 < abs(judged["bert_score"] - usual["bert_score"]) < 0.02


def test_json_is_all_that_is_printed_and_no_file_is_written(data, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = json.loads(run(data, "--json", "--quick", "--max-prompts", 2, "--judge", "cooccurrence").stdout)
    assert report["setup"]["size"] == min(model.length, 10)
    assert (report["setup"]["prompts"], report["setup"]["judge"]) == (2, "cooccurrence")
    assert "bm25" in report["systems"] and "s2s" not in report["systems"] and not report["freshness_sweep"]
    assert not list(tmp_path.iterdir())


def test_files_go_to_a_new_folder_by_default(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(data, "--baselines", "none", "--quick", "--max-prompts", 1).exit_code == 0
    [file] = tmp_path.glob("evaluations/*/evaluation.json")
    assert json.loads(file.read_text())["verdict"] is None


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--split", "test"], "test.jsonl holds no slates to score: use --split validation"),
        (["--size", 100], "lower --size"),
        (["--baselines", "dense,best"], "'best' is not one of"),
        (["--freshness", "0,nan"], "--freshness"),
        (["--steps", "0"], "--steps"),
    ],
)
def test_bad_input_names_its_cause(data, args, cause):
    result = run(data, *args)
    assert result.exit_code != 0
    assert cause in result.stderr


def test_help_needs_no_training_library():
    code = "import sys, dmsg.cli.evaluate; print({'torch', 'scipy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_slates_with_no_prompts_are_scored_by_completion(data, tmp_path):
    (tmp_path / "items.csv").write_bytes((data / "items.csv").read_bytes())
    for name in ("train.jsonl", "validation.jsonl"):
        slates = [{"items": json.loads(line)["items"]} for line in (data / name).read_text().splitlines()]
        (tmp_path / name).write_text("\n".join(map(json.dumps, slates)))
    result = run(tmp_path, "--size", 6, "--freshness", "0", "--out", tmp_path / "out")
    report = json.loads((tmp_path / "out/evaluation.json").read_text())
    assert "8 validation halves of slates" in result.stdout
    found = {name: figures["mean"]["completion"] for name, figures in report["systems"].items()}
    assert not {"ridge", "s2s"} & set(found)
    assert min(found["ease"], found["hybrid"], found["dmsg"]) > found["popularity"]
