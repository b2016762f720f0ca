"""data, train, export and serve, in sequence, at a tiny size."""

import csv
from dataclasses import replace

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import dmsg
from dmsg.errors import ModelError
from dmsg.inference.model import load_model
from dmsg.inference.package.manifest import SAMPLER, STEP
from dmsg.inference.runtime.sampler import LoopSampler
from dmsg.training.train import train
from dmsg_export import quantise
from dmsg_export.export import export
from loadtest import ablation
from tests.inference.test_providers import TENSORRT_OPERATORS
from tests.servers import serve


@pytest.fixture
def source(tmp_path, products):
    """The Bundle data set's layout, filled with our own products."""
    for domain in ("clothing", "electronic", "food"):
        tables = {
            "item_titles": [("item ID", "titles"), *enumerate(f"{domain} {p['title']}" for p in products)],
            "item_categories": [
                ("item ID", "categories"),
                *enumerate(f"[[{p['category']}]]" for p in products),
            ],
            "bundle_intent": [
                ("bundle ID", "intent"),
                *((b, products[3 * b]["category"]) for b in range(20)),
            ],
            "bundle_item": [("bundle ID", "item ID"), *((i // 3, i) for i in range(60))],
        }
        (folder := tmp_path / "source" / "dataset" / domain).mkdir(parents=True)
        for name, rows in tables.items():
            with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(rows)
    return tmp_path / "source"


def test_the_commands_in_sequence(tmp_path, source, tiny_encoder, run_dmsg):
    data, run, model = (tmp_path / name for name in ("data", "run", "model"))
    run_dmsg("data", "bundlerec", "--from", source, "--out", data)
    assert "30/30" in run_dmsg("train", data, "--out", run, "--steps", 30, "--encoder", tiny_encoder).stderr
    assert "int8 agrees with PyTorch" in run_dmsg("export", run, "--out", model).stderr
    assert not [file for file in model.rglob("*.*") if str(tmp_path.parent).encode() in file.read_bytes()]
    with serve("--model", model, "--catalog", data / "items.csv") as server:
        reply = server.http.post("/slate", json={"prompt": "cameras", "seed": 1}).json()
    same = dmsg.load(model, data / "items.csv").generate("cameras", seed=1)
    assert [item["id"] for item in reply["items"]] == [item.id for item in same.items]
    assert len(same.items) == 3


def test_the_paper_preset_exports_with_its_context_outside_the_loop(tmp_path, tiny_data, recipe, monkeypatch):
    for name, value in (("loop.BATCH_SLOTS", 20), ("trial.DEFAULT_STEPS", 2), ("loop.VALIDATION_BATCHES", 1)):
        monkeypatch.setattr(f"training.{name}", value)
    monkeypatch.setattr("dmsg_export.export.GPU_BATCH", 8)
    monkeypatch.setattr("dmsg_export.parity.SLOT_COUNTS", (5,))
    train(tiny_data, tmp_path / "run", replace(recipe, preset="paper", steps=3))
    export(tmp_path / "run", tmp_path / "model")
    model = load_model(tmp_path / "model", device="cpu")
    job = model.prepare("tea", 5).job(np.random.default_rng(0).standard_normal((32, 80), np.float32), 0)
    narrow, wide = (LoopSampler(tmp_path / "model" / SAMPLER, cores) for cores in (1, 2))
    np.testing.assert_array_equal(wide([job])[0], narrow([job, job])[1])
    sampler, step = (onnx.load(tmp_path / "model" / name).graph for name in (SAMPLER, STEP))
    assert {node.op_type for node in step.node} <= TENSORRT_OPERATORS
    assert not [
        tensor.name for tensor in sampler.initializer if "context" in tensor.name or "time" in tensor.name
    ]
    assert (
        len(dmsg.load(tmp_path / "model", tiny_data / "items.csv").generate("tea", size=7, steps=3).items)
        == 7
    )


def test_the_ablation_scores_each_variant(tmp_path, tiny_data, trained):
    export(trained, tmp_path / "model")
    result = CliRunner().invoke(ablation.main, [str(tiny_data), str(trained), str(tmp_path / "model")])
    rows = [line.strip("| ").split(" | ") for line in result.stdout.splitlines()[2:]]
    scores = {name: float(bert_score) for name, bert_score, *_ in rows}
    assert len(scores) == 13 and all(0 <= score <= 1 for score in scores.values())
    assert scores["Default"] > scores["Latents alone, as in the paper"]
    assert "A fifth of the items new, with a supplied vector (cosine 1.00)" in scores


def test_an_export_that_strays_fails_and_leaves_nothing(tmp_path, trained, monkeypatch):
    monkeypatch.setattr(quantise, "HEADROOM", 0.01)
    with pytest.raises(ModelError, match="int8 strays from PyTorch"):
        export(trained, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_export_never_writes_over_other_files(tmp_path, trained):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ModelError, match="not empty"):
        export(trained, tmp_path, force=True)
    with pytest.raises(ModelError, match="not a checkpoint"):
        export(tmp_path, tmp_path / "model")
