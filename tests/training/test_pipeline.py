"""data, train, export and serve, in sequence, at a tiny size."""

import csv
import json
import random
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import dmsg
from dmsg.errors import ModelError
from dmsg.inference.model import load_model
from dmsg.inference.package.manifest import SAMPLER, STEP
from dmsg.inference.paper.loop import LoopSampler
from dmsg.training.train import train
from dmsg_export.export import export
from dmsg_export.fast import quantise
from loadtest import ablation
from tests.inference.jobs import paper_job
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
    assert len(same.items) == 5


def test_the_paper_preset_exports_with_its_context_outside_the_loop(tmp_path, tiny_data, recipe, monkeypatch):
    monkeypatch.setattr("dmsg.training.paper.fitting.BATCH_SLOTS", 20)
    monkeypatch.setattr("dmsg_export.paper.parity.BATCHES", (1, 2, 8))
    monkeypatch.setattr("dmsg_export.paper.parity.GOLDEN_SLOTS", (5,))
    train(tiny_data, tmp_path / "run", replace(recipe, preset="paper", steps=3))
    export(tmp_path / "run", tmp_path / "model")
    model = load_model(tmp_path / "model", device="cpu")
    job = paper_job(model, "tea", np.random.default_rng(0).standard_normal((32, 80), np.float32), steps=5)
    narrow, wide = (LoopSampler(tmp_path / "model" / SAMPLER, cores) for cores in (1, 2))
    np.testing.assert_array_equal(wide([job])[0], narrow([job, job])[1])
    sampler, step = (onnx.load(tmp_path / "model" / name).graph for name in (SAMPLER, STEP))
    assert {node.op_type for node in step.node} <= TENSORRT_OPERATORS
    assert not [
        tensor.name for tensor in sampler.initializer if "context" in tensor.name or "time" in tensor.name
    ]
    assert (
        len(
            dmsg.load(tmp_path / "model", tiny_data / "items.csv")
            .generate("tea", size=7, steps=3, fill=True)
            .items
        )
        == 7
    )


def test_the_ablation_shows_what_the_slots_tell_each_other(tiny_data, trained):
    result = CliRunner().invoke(ablation.main, [str(tiny_data), str(trained)], catch_exceptions=False)
    rows = [line.strip("| ").split(" | ") for line in result.stdout.splitlines()[2:]]
    assert [row[0] for row in rows] == ["Default", "Without the learned part"]
    assert rows[0][1:] != rows[1][1:] and all(float(row[1]) > 0.2 for row in rows)


def test_a_graph_that_strays_in_int8_stays_in_float(tmp_path, trained, monkeypatch):
    monkeypatch.setattr(quantise, "WEIGHT_LIMIT", 0.4)  # every weight rounds to zero
    assert not export(trained, tmp_path / "model").quantised
    assert load_model(tmp_path / "model", device="cpu").precisions == {"encoder": "int8", "denoiser": "fp32"}


def test_orders_with_no_prompts_teach_what_goes_with_what(
    tmp_path, tiny_data, tiny_encoder, recipe, products
):
    data, rng, ids = (
        shutil.copytree(tiny_data, tmp_path / "data"),
        random.Random(0),
        [p["id"] for p in products],
    )
    pairs = list(zip(ids[:30], ids[60:90], strict=True))  # nothing in their texts links them
    orders = ({"items": [*rng.choice(pairs), rng.choice(ids)]} for _ in range(400))
    (data / "train.jsonl").write_text("\n".join(map(json.dumps, orders)))
    encoder = str(shutil.copytree(tiny_encoder, tmp_path / "e5-tiny"))
    assert (
        train(data, tmp_path / "run", replace(recipe, items="auto", encoder=encoder)).items == "cooccurrence"
    )
    assert export(tmp_path / "run", tmp_path / "model").encoder.item_prefix == "passage: "
    shop = dmsg.load(tmp_path / "model", data / "items.csv")
    assert [shop.generate(context=[first], size=1, freshness=0).items[0].id for first, _ in pairs] == ids[
        60:90
    ]
    assert shop.generate(products[100]["title"], size=1, freshness=0).items[0].id == ids[100]


def test_export_never_writes_over_other_files(tmp_path, trained):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ModelError, match="not empty"):
        export(trained, tmp_path, force=True)
    with pytest.raises(ModelError, match="not a checkpoint"):
        export(tmp_path, tmp_path / "model")
