import json

import onnx
import pytest
from click.testing import CliRunner
from onnx import numpy_helper

from dmsg.cli import main
from dmsg.errors import ModelError
from dmsg.inference.model import load_model
from dmsg.inference.package.manifest import (
    ARRAYS,
    GOLDEN,
    MANIFEST,
    PREPARE,
    SAMPLER,
    STEP,
    TOKENIZER,
    sha256,
)
from dmsg.starter import STARTER_MODEL


def edit_manifest(package, change):
    manifest = json.loads((package / MANIFEST).read_text())
    change(manifest)
    (package / MANIFEST).write_text(json.dumps(manifest))


def test_the_starter_is_small_and_names_no_path():
    files = list(STARTER_MODEL.iterdir())
    assert sum(file.stat().st_size for file in files) <= 20_000_000
    assert not [file.name for file in files if b"site-packages" in file.read_bytes()]


@pytest.mark.parametrize("name", [PREPARE, SAMPLER, STEP, ARRAYS, GOLDEN])
def test_a_changed_or_missing_file_is_named(package, name):
    data = bytearray((package / name).read_bytes())
    data[-9] ^= 1
    (package / name).write_bytes(data)
    with pytest.raises(ModelError, match=f"{name} does not match its checksum"):
        load_model(package)
    (package / name).unlink()
    with pytest.raises(ModelError, match=f"{name} is missing"):
        load_model(package)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"format": 3}', "format 3.*upgrade"),
        ('{"format": 1}', "preset: Field required"),
    ],
)
def test_a_bad_manifest_is_refused(package, text, cause):
    (package / MANIFEST).write_text(text)
    with pytest.raises(ModelError, match=cause):
        load_model(package)


def test_a_folder_that_is_no_package_names_the_command(tmp_path):
    with pytest.raises(ModelError, match="dmsg export"):
        load_model(tmp_path)


def test_a_graph_that_computes_something_else_fails_the_golden_check(package):
    graph = onnx.load(package / SAMPLER)
    for tensor in graph.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8:
            tensor.CopyFrom(numpy_helper.from_array(-numpy_helper.to_array(tensor), tensor.name))
    onnx.save(graph, package / SAMPLER)
    edit_manifest(package, lambda manifest: manifest["files"].update({SAMPLER: sha256(package / SAMPLER)}))
    with pytest.raises(ModelError, match="sampler on CPUExecutionProvider in int8 strays"):
        load_model(package, device="cpu")


def test_the_encoder_comes_from_a_named_folder_and_is_checked(tmp_path, monkeypatch, model):
    assert CliRunner().invoke(main, ["fetch-encoder", "--out", str(tmp_path)]).exit_code == 0
    monkeypatch.delattr("dmsg.inference.runtime.encoder.EncoderFiles._download")
    loaded = load_model(STARTER_MODEL, device="cpu", encoder=tmp_path)
    assert (loaded.embed_texts(["tea"]) == model.embed_texts(["tea"])).all()
    (tmp_path / TOKENIZER).write_text("{}")
    with pytest.raises(ModelError, match=r"checksum.*fetch-encoder"):
        load_model(STARTER_MODEL, device="cpu", encoder=tmp_path)
