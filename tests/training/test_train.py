import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from dmsg.errors import DataError, ModelError
from dmsg.inference.package.manifest import sha256
from dmsg.inference.paper.freshness import Steering
from dmsg.training import checkpoint
from dmsg.training.corpus import Corpus, ItemTensors
from dmsg.training.data.directory import Example
from dmsg.training.train import train
from dmsg.training.tuning import START, TARGET_FRESHNESS, tune
from tests.servers import eventually


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, tiny_data, recipe, trained):
    options = ["--encoder", recipe.encoder, "--steps", str(recipe.steps), "--items", recipe.items]
    command = [sys.executable, "-m", "dmsg", "train", tiny_data, "--out", tmp_path, *options]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        eventually((tmp_path / checkpoint.STATE).exists, 120)
        process.kill()
    assert 0 < checkpoint.read_tensors(tmp_path / checkpoint.STATE)["figures/steps"] < recipe.steps
    with pytest.raises(ModelError, match="has not finished"):
        checkpoint.read_checkpoint(tmp_path)

    assert train(tiny_data, tmp_path, recipe).settings == checkpoint.read_run(trained).settings
    for name in (checkpoint.BEST, checkpoint.PRIOR, checkpoint.ITEMS):
        assert sha256(tmp_path / name) == sha256(trained / name), name


def test_training_learns_and_keeps_only_safe_formats(trained):
    assert checkpoint.read_run(trained).figures["validation_loss"] < 0.97  # predicting zero scores 1
    assert {path.suffix for path in trained.glob("[!.]*")} == {".json", ".safetensors"}


def test_another_run_never_overwrites_a_folder(tmp_path, tiny_data, recipe, trained):
    before = sha256(trained / checkpoint.BEST)
    with pytest.raises(ModelError, match="--seed 0"):
        train(tiny_data, trained, replace(recipe, seed=1))
    other = shutil.copytree(tiny_data, tmp_path / "data")
    (other / "validation.jsonl").unlink()
    with pytest.raises(ModelError, match="other data"):
        train(other, trained, recipe)
    with pytest.raises(ModelError, match="not empty"):
        train(tiny_data, other, recipe)
    assert sha256(trained / checkpoint.BEST) == before


def test_too_little_data_is_refused(tmp_path, tiny_data, recipe, products):
    data = shutil.copytree(tiny_data, tmp_path / "data")
    (data / "train.jsonl").write_text(json.dumps({"prompt": "one", "items": [products[0]["id"]]}))
    with pytest.raises(DataError, match="holds 1"):
        train(data, tmp_path / "run", recipe)


def test_cooccurrence_vectors_group_slate_mates_and_new_items_still_get_one(trained, products):
    encoder = checkpoint.read_items(trained)
    texts = checkpoint.read_tensors(trained / checkpoint.VECTORS)["vectors"].numpy()[: len(products)]
    ids = [product["id"] for product in products]
    keys = encoder.keys(ids, texts, None)
    known = keys[:, -1] > 0
    latents, categories = keys[known, :80], np.array([product["category"] for product in products])[known]
    mates = categories[:, None] == categories
    assert (latents @ latents.T)[mates].mean() > (latents @ latents.T)[~mates].mean() + 0.4
    assert not known[-1] and np.linalg.norm(keys[-1, :80]) == pytest.approx(1, abs=1e-5)

    supplied = np.full((len(ids), 80), np.nan, np.float32)
    supplied[-1] = 3 * keys[0, :80]
    np.testing.assert_allclose(
        encoder.keys(ids, texts, supplied)[:, :80], keys[[*range(len(ids) - 1), 0], :80], atol=1e-6
    )


def test_a_batch_holds_each_slates_own_items_once():
    slates = [Example("short", (0, 1)), Example("long", tuple(range(2, 12)))]
    corpus = Corpus(
        slates, np.eye(2, 3, dtype=np.float32), ItemTensors(list("abcdefghijkl"), torch.rand(12, 6), 2)
    )
    batch = corpus.draw(50, 5)
    for text, rows, real in zip(batch.texts, batch.rows, batch.real, strict=True):
        own = slates[text == "long"].rows
        assert set(rows.tolist()) <= set(own)
        assert len(set(rows[real].tolist())) == real.sum() == min(5, len(own))


def test_tuning_finds_the_best_weights_at_the_target_freshness():
    class Bowl:
        def search_sameness(self):
            return 0.6

        def scores(self, s: Steering):
            best = 0.5 - (s.centre - 0.45) ** 2 - (s.text - 0.3) ** 2 - 0.03 * s.latent
            return {"bert_score": best, "sameness": 0.5, "freshness": 0.5 * s.latent**0.5 if s.noise else 0.2}

    curve = tune(Bowl(), by_text=True)
    assert (curve.default.centre, curve.default.text) == (0.45, 0.3) != (START.centre, START.text)
    assert Bowl().scores(curve.default)["freshness"] == pytest.approx(TARGET_FRESHNESS, abs=0.005)
    assert (curve.at(0), curve.at(0.5), curve.at(1)) == (curve.safest, curve.default, curve.freshest)
    assert curve.safest.noise == 0
