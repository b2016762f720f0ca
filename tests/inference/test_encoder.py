"""The text encoder's fused graph, and the folder that keeps it."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from dmsg.inference.package.manifest import ENCODER_GRAPHS, read_manifest
from dmsg.inference.runtime import encoder
from dmsg.inference.runtime.encoder import EncoderFiles, TextEncoder
from dmsg.inference.runtime.kept import kept
from dmsg.starter import STARTER_MODEL

TEXTS = ["", "jazz", "日本語 !!!", "wool socks, size 42", "long walks on the beach " * 60]
WIDTH = 384


@pytest.fixture(scope="module")
def files():
    return EncoderFiles(read_manifest(STARTER_MODEL).encoder, None)


@pytest.fixture(scope="module")
def fused(files):
    return TextEncoder(files, WIDTH)


def test_the_fused_graph_gives_the_published_graphs_vectors(files, fused, monkeypatch):
    monkeypatch.setattr(encoder, "kept", lambda recipe, make: b"")
    plain = TextEncoder(files, WIDTH)
    for text in TEXTS:
        got, wanted = fused.encode(text), plain.encode(text)
        assert got.vector @ wanted.vector > 0.995
        assert np.linalg.norm(got.vector) == pytest.approx(1, abs=1e-5)
        assert (got.tokens.shape, got.truncated) == (wanted.tokens.shape, wanted.truncated)


def test_a_text_has_one_vector_whatever_comes_with_it(fused):
    texts = [*TEXTS, *(f"mug {number}" for number in range(2 * encoder.SHARE)), "jazz"]
    alone = np.array([fused.encode(text).vector for text in texts])
    assert np.array_equal(fused.vectors(texts), alone)
    assert np.array_equal([each.vector for each in fused.encode_many(TEXTS)], alone[: len(TEXTS)])


def test_token_states_are_kept_only_on_request(fused):
    assert [len(fused.encode("jazz", tokens=wanted).tokens) for wanted in (True, False)] == [3, 0]


@pytest.mark.parametrize(("change", "is_fused"), [("none", True), ("names", False), ("activation", False)])
def test_only_a_bert_is_fused(files, tmp_path, change, is_fused):
    graph = onnx.load(files.path(ENCODER_GRAPHS["int8"]))
    for node in graph.graph.node:
        if change == "activation" and node.op_type == "Erf":
            node.op_type = "Softsign"
        if change == "names":
            node.input[:] = [name.replace("self.query.bias", "q_lin.bias") for name in node.input]
    for tensor in graph.graph.initializer if change == "names" else ():
        tensor.name = tensor.name.replace("self.query.bias", "q_lin.bias")
    onnx.save(graph, tmp_path / "encoder.onnx")
    assert bool(encoder._fuse(tmp_path / "encoder.onnx", "cls", np.arange(2000, 2012)[None])) == is_fused


def test_a_later_start_does_without_onnx(fused):
    program = "import sys, dmsg.api; dmsg.api.open_model(None); assert 'onnx' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_what_is_kept_is_made_once_and_again_when_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [kept("recipe", lambda made=made: made) for made in (b"first", b"second")] == [b"first"] * 2
    [file] = tmp_path.glob("dmsg/derived/*")
    file.write_bytes(file.read_bytes()[:-1])
    assert kept("recipe", lambda: b"third") == b"third"


def test_a_cache_folder_that_cannot_be_written_is_no_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert kept("recipe", lambda: b"made") == b"made"
