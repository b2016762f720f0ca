"""All of the GPU path that can be checked without a card. tests/gpu has the rest."""

import logging
import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx.reference import ReferenceEvaluator
from onnxruntime.transformers.float16 import convert_float_to_float16

from dmsg.api import open_model
from dmsg.errors import ModelError
from dmsg.inference.package.golden import AGREEMENT, agreement
from dmsg.inference.package.manifest import STEP
from dmsg.inference.runtime import binding, providers
from dmsg.inference.runtime.binding import BoundGraph, DeviceThread
from dmsg.inference.runtime.cores import usable_cores
from dmsg.inference.runtime.encoder import EncoderFiles, TextEncoder
from dmsg.inference.runtime.providers import Target
from dmsg.inference.runtime.sampler import stack
from dmsg.starter import STARTER_MODEL
from tests.inference.jobs import OLD_STARTER, paper_job

# Those of TensorRT 10's ONNX operators that our graphs may use. None is control flow, which a CUDA graph
# cannot capture, and none is random, since TensorRT ignores seeds.
TENSORRT_OPERATORS = {
    "Add", "Cast", "Concat", "Constant", "Div", "Erf", "Gather", "LayerNormalization", "MatMul", "Mul",
    "Pow", "ReduceMean", "Relu", "Reshape", "Shape", "Sigmoid", "Slice", "Softmax", "Split", "Sqrt",
    "Squeeze", "Sub", "Transpose", "Unsqueeze",
    "ArgMax", "Equal", "Gelu", "Greater", "Max", "Range", "ReduceL2", "ReduceSum",
}  # fmt: skip

without_gpu = pytest.mark.skipif(
    "CUDAExecutionProvider" in ort.get_available_providers(), reason="a GPU build"
)


@pytest.fixture
def listed_but_broken(monkeypatch):
    """A GPU build whose libraries do not load: it lists the providers, then runs on the CPU."""
    monkeypatch.setattr(ort, "get_available_providers", lambda: list(providers.PROVIDERS.values()))
    monkeypatch.setattr(providers, "_card", lambda: "NVIDIA L4")


@without_gpu
@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_named_device_that_is_not_installed_is_an_error(device):
    with pytest.raises(ModelError, match="onnxruntime-gpu"):
        open_model(None, device=device)


@without_gpu
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_silent_fallback_is_refused_and_auto_says_what_it_chose(listed_but_broken, caplog):
    with pytest.raises(ModelError, match=r"CUDAExecutionProvider (did not|cannot) load"):
        open_model(None, device="cuda")
    with caplog.at_level(logging.INFO, "dmsg"):
        assert open_model(None).provider == "CPUExecutionProvider"
    assert "passing over CUDAExecutionProvider" in caplog.text
    assert "runs on CPUExecutionProvider in int8" in caplog.text


def test_a_driver_that_is_too_old_is_named(monkeypatch):
    answer = SimpleNamespace(stdout="NVIDIA L4, 8.9, 550.54.15\n")
    monkeypatch.setattr(providers.subprocess, "run", lambda *_, **__: answer)
    with pytest.raises(ModelError, match=r"driver 550\.54\.15 is too old.*580"):
        providers._card.__wrapped__()


def test_any_failure_on_the_device_is_a_model_error():
    def allocate():
        raise RuntimeError("Failed to allocate memory")

    with pytest.raises(ModelError, match="CUDAExecutionProvider failed: Failed to allocate"):
        DeviceThread(Target("cuda")).run(allocate)


@pytest.fixture
def tensorrt(listed_but_broken, monkeypatch, tmp_path):
    """A TensorRT that runs on the CPU, and fails when its cache holds a torn engine or its card is full."""
    state = SimpleNamespace(opened=[], full=False)

    def session(graph, options, target, chosen, disabled):
        state.opened.append(target)
        state.engine = Path(chosen["trt_engine_cache_path"], "graph.engine")
        if state.full or (state.engine.exists() and state.engine.read_text() == "torn"):
            raise ModelError("no engine")
        state.engine.write_text("whole")
        return ort.InferenceSession(graph, options, ["CPUExecutionProvider"])

    monkeypatch.setenv("DMSG_ENGINE_CACHE", str(tmp_path / "engines"))
    monkeypatch.setattr(providers, "_session", session)
    monkeypatch.setattr(Target, "memory", "cpu")
    return state


def test_a_torn_engine_is_cleared_and_built_once_more(tensorrt, tmp_path):
    text = '<ir_version: 9, opset_import: ["" : 20]> negate (float[2] x) => (float[2] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "graph.onnx")
    pair = np.ones(2, np.float32)
    bind = partial(BoundGraph, tmp_path / "graph.onnx", Target("tensorrt"), {}, {"x": pair}, {"y": pair})
    bind()
    tensorrt.engine.write_text("torn")
    assert bind().read("y").tolist() == [-1, -1]
    assert (len(tensorrt.opened), tensorrt.engine.read_text()) == (3, "whole")
    tensorrt.full = True
    with pytest.raises(ModelError, match="no engine"):
        bind()
    assert len(tensorrt.opened) == 5


@pytest.mark.parametrize(("working", "denoiser"), [(0, "fp16"), (2, "fp32"), (3, "int8")])
def test_auto_falls_past_each_target_that_cannot_allocate(listed_but_broken, monkeypatch, working, denoiser):
    order = [Target("tensorrt", half=True), Target("tensorrt"), Target("cuda"), Target("cpu")]

    def session(graph, target, shapes, axes):
        if graph.name == STEP and target in order[:working]:
            raise RuntimeError("Failed to allocate memory")
        return providers.open_session(graph, axes=axes)

    monkeypatch.setattr(binding, "open_session", session)
    monkeypatch.setattr(binding, "clear_engines", lambda *_: False)
    monkeypatch.setattr(Target, "memory", "cpu")
    model = open_model(None)
    assert model.provider == order[working].provider
    assert model.precisions == {"encoder": "int8" if working == 3 else "fp32", "denoiser": denoiser}


def test_the_text_encoder_stays_in_fp32_beside_a_denoiser_in_fp16(tensorrt, model):
    files = EncoderFiles(model.manifest.encoder, None)
    encoder = TextEncoder(files, model.manifest.text_dim, DeviceThread(Target("tensorrt", half=True)))
    assert set(tensorrt.opened) == {Target("tensorrt", half=False)}
    assert encoder.encode("jazz").vector @ model.embed_texts(["jazz"])[0] > 0.97


def test_the_engine_cache_is_keyed_on_weights_options_and_card(package, monkeypatch):
    def folder(options=None, card="L4"):
        return providers.engine_folder(package / STEP, options or {"trt_fp16_enable": True}, card)

    folders = [folder(), folder({"trt_fp16_enable": False}), folder(card="H100")]
    assert folder() == folders[0]
    graph = onnx.load(package / STEP)
    weight = max(graph.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    weight.raw_data = bytes([weight.raw_data[0] ^ 1]) + weight.raw_data[1:]
    onnx.save(graph, package / STEP)
    folders.append(folder())
    monkeypatch.setattr(ort, "__version__", "9.9")
    assert len({*folders, folder()}) == 5


@pytest.mark.parametrize(("package", "kept"), [(STARTER_MODEL, "state"), (OLD_STARTER, "shifts")])
def test_buffers_that_keep_their_first_input_fail_the_golden_check(monkeypatch, package, kept):
    write, seen = BoundGraph.write, set()

    def stale(self, arrays):
        write(self, {name: array for name, array in arrays.items() if name != kept or id(self) not in seen})
        if kept in arrays:
            seen.add(id(self))

    monkeypatch.setattr(BoundGraph, "write", stale)
    with pytest.raises(ModelError, match=r"sampler.*strays"):
        open_model(package, device="cpu", precision="float")


@pytest.mark.parametrize(("slots", "batch", "steps"), [(5, 9, 50), (10, 3, 120), (100, 2, 3)])
def test_bound_buckets_agree_with_the_int8_loop(paper_model, float_paper_model, slots, batch, steps):
    starts = np.random.default_rng(0).standard_normal((batch, slots, 80), np.float32)
    jobs = [paper_job(paper_model, f"tea {i}", start, steps, i % 2) for i, start in enumerate(starts)]
    for bound, looped in zip(
        float_paper_model.denoiser.sample(jobs), paper_model.denoiser.sample(jobs), strict=True
    ):
        assert agreement(bound, looped) > 0.98


def test_the_float_graphs_use_only_operators_that_tensorrt_has(float_model):
    encoder = float_model._files.path("onnx/model.onnx")
    for graph in (onnx.load(STARTER_MODEL / STEP), onnx.load(encoder)):
        assert {node.op_type for node in graph.graph.node} <= TENSORRT_OPERATORS
        assert all(9 <= opset.version <= 24 for opset in graph.opset_import if not opset.domain)


def test_fp16_drifts_little_over_all_steps(float_paper_model):
    """ONNX's reference evaluator really computes in half precision, as the CPU provider would not."""
    half = ReferenceEvaluator(convert_float_to_float16(onnx.load(OLD_STARTER / STEP), op_block_list=[]))
    start = 2 * np.random.default_rng(0).standard_normal((5, 80), np.float32)
    job = paper_job(float_paper_model, "camera kit for travel", start)
    feed = {name: array.astype(np.float16) for name, array in stack([job]).items()}
    feed["step"] = np.zeros(1, np.int32)
    for _ in range(50):
        feed["x"], feed["step"] = half.run(None, feed)
    assert feed["x"].dtype == np.float16
    assert (
        agreement(feed["x"].astype(np.float32), float_paper_model.denoiser.sample([job])) > AGREEMENT["float"]
    )


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "350000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_cores_follow_the_quota_on_a_large_host(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


def test_there_is_one_single_threaded_sampler_a_core(monkeypatch):
    monkeypatch.setattr("dmsg.inference.model.usable_cores", lambda: 3)
    assert open_model(None, device="cpu").samplers == 3
    assert providers.open_session(STARTER_MODEL / STEP).get_session_options().intra_op_num_threads == 1
