import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from dmsg.errors import DataError, ModelError
from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.package.manifest import sha256
from dmsg.training import checkpoint
from dmsg.training.corpus import Corpus, Embedded
from dmsg.training.data.directory import Dataset, Example
from dmsg.training.evaluation.metrics import item_kind
from dmsg.training.fast.choosing import LOST_F1, MOST_FRESHNESS, freshest
from dmsg.training.tensors import read_tensors
from dmsg.training.text import SentenceEncoder
from dmsg.training.train import train
from dmsg_catalog.items.hashing import hash_texts
from tests.servers import eventually


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, tiny_data, recipe, trained):
    options = ["--encoder", recipe.encoder, "--steps", str(recipe.steps), "--items", recipe.items]
    command = [sys.executable, "-m", "dmsg", "train", tiny_data, "--out", tmp_path, *options]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        eventually((tmp_path / checkpoint.TRIAL_STATE).exists, 120)
        process.kill()
    assert 0 < read_tensors(tmp_path / checkpoint.TRIAL_STATE)["progress/step"] < recipe.steps
    with pytest.raises(ModelError, match="has not finished"):
        checkpoint.read_checkpoint(tmp_path)

    assert train(tiny_data, tmp_path, recipe).settings == checkpoint.read_run(trained).settings
    for name in (checkpoint.BEST, checkpoint.MEMORY, checkpoint.ITEMS):
        assert sha256(tmp_path / name) == sha256(trained / name), name


def test_training_learns_and_keeps_only_safe_formats(trained):
    assert checkpoint.read_run(trained).figures["f1"] > 0.3  # chance is 0.02
    assert {path.suffix for path in trained.glob("[!.]*")} == {".json", ".safetensors"}


def test_another_run_never_overwrites_a_folder(tmp_path, tiny_data, recipe, trained):
    before = sha256(trained / checkpoint.BEST)
    with pytest.raises(ModelError, match="--seed 0"):
        train(tiny_data, trained, replace(recipe, seed=1))
    other = shutil.copytree(tiny_data, tmp_path / "data")
    (other / "validation.jsonl").unlink()
    assert train(other, trained, recipe) == checkpoint.read_run(trained)  # validation chooses nothing
    (other / "train.jsonl").write_text((tiny_data / "train.jsonl").read_text().partition("\n")[2])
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
    texts = read_tensors(trained / checkpoint.VECTORS)["vectors"].numpy()[: len(products)]
    ids = [product["id"] for product in products]
    keys = encoder.keys(ids, texts, None)
    known = np.isin(hash_texts(ids), encoder.known_ids)
    latents, categories = keys[known, :160], np.array([product["category"] for product in products])[known]
    mates = categories[:, None] == categories
    assert (latents @ latents.T)[mates].mean() > (latents @ latents.T)[~mates].mean() + 0.4
    assert not known[-1] and np.linalg.norm(keys[-1, :160]) == pytest.approx(1, abs=1e-5)

    supplied = np.full((len(ids), 160), np.nan, np.float32)
    supplied[-1] = 3 * keys[0, :160]
    np.testing.assert_allclose(
        encoder.keys(ids, texts, supplied)[:, :160], keys[[*range(len(ids) - 1), 0], :160], atol=1e-6
    )


def test_a_batch_holds_each_slates_own_items_once():
    slates = [Example("short", (0, 1)), Example("long", tuple(range(2, 12)))]
    prompts = dict(zip(("short", "long"), np.eye(2, 3, dtype=np.float32), strict=True))
    names = list("abcdefghijkl")
    corpus = Corpus(slates, Embedded(names, names, names, np.ones((12, 3), np.float32), None, prompts))
    batch = corpus.draw(50, 5)
    for text, rows, real in zip(batch.texts, batch.rows, batch.real, strict=True):
        own = slates[text == "long"].rows
        assert set(rows.tolist()) <= set(own)
        assert len(set(rows[real].tolist())) == real.sum() == min(5, len(own))


@pytest.mark.parametrize(("slope", "freshness"), [(0.1, 0.2 + LOST_F1 / 0.1), (0.01, MOST_FRESHNESS)])
def test_the_default_freshness_is_the_most_that_costs_little(slope, freshness):
    class Line:
        def scores(self, tuning, asked):
            heat = tuning.temperature if asked else 0
            return {"f1": 0.4 - slope * heat, "bert_score": 0.5, "freshness": 0.2 + heat}

    tuning = freshest(Line(), Tuning(temperature=1, pull=0, apart=0))
    assert Line().scores(tuning, 0.5)["freshness"] == pytest.approx(freshness, abs=0.02)


def test_item_vectors_are_learned_only_where_items_recur():
    def kind(items):
        return item_kind(
            Dataset(None, [Example("", (i % items, (i + 1) % items)) for i in range(100)], [], [])
        )

    assert (kind(10), kind(90)) == ("cooccurrence", "text")


def test_an_encoder_gets_its_familys_prefixes(tmp_path, tiny_encoder):
    plain, e5 = (
        SentenceEncoder(tiny_encoder),
        SentenceEncoder(str(shutil.copytree(tiny_encoder, tmp_path / "e5-tiny"))),
    )
    assert plain.prefixes == ("", "")
    np.testing.assert_array_equal(e5.vectors(["tea"]), plain.vectors(["query: tea"]))
    np.testing.assert_array_equal(e5.vectors(["tea"], of_items=True), plain.vectors(["passage: tea"]))


def test_an_encoder_from_the_hub_has_its_revision():
    revision = SentenceEncoder("sentence-transformers/all-MiniLM-L6-v2").revision
    assert len(bytes.fromhex(revision)) == 20
