"""Model packages and checkpoints that release 0.1 wrote open whole."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

import dmsg
from dmsg.errors import ModelError
from dmsg.inference.model import load_model
from dmsg.inference.package.golden import agreement
from dmsg.training.recipe import Recipe
from dmsg.training.train import train
from dmsg_export.export import export
from tests.inference.jobs import paper_job


@pytest.mark.parametrize("precision", ["int8", "float"])
def test_a_package_keeps_its_version_and_its_outputs(released, precision):
    model = load_model(released / "model", device="cpu", precision=precision)
    assert (model.version, model.manifest.format) == ("2884e782d432", 1)
    golden = load_file(released / "model" / "golden.safetensors")
    latents = model.denoiser.sample([paper_job(model, "camera kit for travel", golden["noise"][0, :20])])[0]
    assert agreement(latents, golden["latents20"][0].astype(np.float32)) > 0.95


def test_a_version_ignores_how_the_manifest_is_spaced(released):
    path = released / "model" / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=8), newline="\r\n")
    assert load_model(released / "model", device="cpu").version == "2884e782d432"


def test_the_old_starter_serves_its_store(released):
    shop = dmsg.load(released / "starter", store=released / "starter-store")
    assert shop.generate("green tea", size=1).items[0].id == "tea-1"
    assert len(shop.generate(context=["tea-1"], size=3, fill=True).items) == 3


def test_a_checkpoint_exports_to_the_same_model(released):
    old = load_model(released / "model", device="cpu")
    manifest = export(released / "checkpoint", released / "again", with_encoder=False)
    assert (manifest.format, manifest.settings, manifest.length) == (2, old.manifest.settings, old.length)
    new = load_model(released / "again", device="cpu")
    start = np.random.default_rng(0).standard_normal((5, 80), np.float32)
    assert (
        agreement(*(model.denoiser.sample([paper_job(model, "tea", start)]) for model in (old, new))) > 0.98
    )
    np.testing.assert_array_equal(
        *(model.space.embed(["tea-1"], ["Green tea"], None) for model in (old, new))
    )


def test_training_leaves_an_old_checkpoint_alone(released):
    with pytest.raises(ModelError, match="earlier release: `dmsg export` it"):
        train(released / "data", released / "checkpoint", Recipe())
