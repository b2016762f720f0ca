"""ONNX Runtime sessions on a named device. A provider that does not load is an error, never a fallback."""

import json
import logging
import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import onnxruntime as ort
from platformdirs import user_cache_path

from dmsg.errors import ModelError
from dmsg.inference.package.manifest import digest, sha256

PROVIDERS = {  # in order of preference
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
OLDEST_DRIVER = 580  # that runs CUDA 13
ERRORS_ONLY = 3  # ONNX Runtime's log level
# On a CPU, the fused operator takes six times as long as the addition and the layer norm that it replaces.
SLOWER_FUSIONS = ["SkipLayerNormFusion"]

Shapes = Mapping[str, tuple[int, ...]]

log = logging.getLogger("dmsg")


@dataclass(frozen=True)
class Target:
    device: str
    half: bool = False  # fp16, which TensorRT can apply to a float graph

    @property
    def provider(self) -> str:
        return PROVIDERS[self.device]

    @property
    def memory(self) -> str:
        return "cpu" if self.device == "cpu" else "cuda"


CPU = Target("cpu")


def targets(device: str) -> list[Target]:
    """What to try for `--device`, best first."""
    if device == "auto":
        devices = [name for name, provider in PROVIDERS.items() if provider in ort.get_available_providers()]
    elif device in PROVIDERS:
        devices = [device]
    else:
        raise ModelError(f"{device!r} is not a device: choose auto, cpu, cuda or tensorrt")
    return [
        Target(name, half) for name in devices for half in (True, False) if name == "tensorrt" or not half
    ]


def open_session(
    graph: Path | bytes,
    target: Target = CPU,
    shapes: Shapes | None = None,
    axes: Mapping[str, int] | None = None,
    *,
    threads: int = 1,
) -> Any:
    """A session that runs on the caller's thread alone, unless it is given more `threads`.

    For fixed buffers, give their `shapes`, and the length of the graph's free `axes`: arithmetic on shapes
    then folds away, which a CUDA graph could not capture.
    """
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    # Spinning threads are a little quicker on an idle machine, and far slower beside any other work.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = ERRORS_ONLY
    for name, length in (axes or {}).items():
        options.add_free_dimension_override_by_name(name, length)
    if target == CPU:
        return _session(graph, options, target, {}, SLOWER_FUSIONS)
    assert isinstance(graph, Path)
    return _session(graph, options, target, _gpu_options(graph, target, shapes or {}), [])


def _session(
    graph: Path | bytes, options: Any, target: Target, provider_options: dict[str, Any], disabled: list[str]
) -> Any:
    providers = [(target.provider, provider_options)]
    try:
        session = ort.InferenceSession(
            graph, options, providers, enable_fallback=0, disabled_optimizers=disabled
        )
    except Exception as error:  # ONNX Runtime's errors share no base class
        name = graph.name if isinstance(graph, Path) else "a derived graph"
        raise ModelError(f"{target.provider} cannot load {name}: {error}") from error
    if session.get_providers()[0] != target.provider:
        raise ModelError(
            f"{target.provider} did not load: check the CUDA 13, cuDNN 9 and TensorRT 10 libraries"
        )
    session.disable_fallback()
    session._model_bytes = None  # a second copy of the weights, which only a fallback would read
    return session


def _gpu_options(graph: Path, target: Target, shapes: Shapes) -> dict[str, Any]:
    if target.provider not in ort.get_available_providers():
        raise ModelError(f"this ONNX Runtime has no {target.provider}: install onnxruntime-gpu in its place")
    card = _card()
    if target.device == "cuda":
        return {"enable_cuda_graph": 1, "use_tf32": 0, "arena_extend_strategy": "kSameAsRequested"}
    profile = ",".join(f"{name}:{'x'.join(map(str, shape))}" for name, shape in shapes.items())
    options = {
        "trt_fp16_enable": target.half,
        "trt_cuda_graph_enable": True,
        "trt_engine_cache_enable": True,
        **{f"trt_profile_{bound}_shapes": profile for bound in ("min", "opt", "max")},
    }
    folder = engine_folder(graph, options, card)
    folder.mkdir(parents=True, exist_ok=True)
    return {**options, "trt_engine_cache_path": str(folder)}


def engine_folder(graph: Path, options: Mapping[str, Any], card: str) -> Path:
    """TensorRT's own cache key ignores the weights, so all that shapes an engine goes in this name."""
    versions = sorted(
        f"{package.name} {package.version}"
        for package in metadata.distributions()
        if package.name.startswith("tensorrt")
    )
    key = json.dumps([sha256(graph), options, card, ort.__version__, versions], sort_keys=True)
    root = os.environ.get("DMSG_ENGINE_CACHE") or user_cache_path("dmsg") / "engines"
    return Path(root) / digest(key.encode())


def clear_engines(graph: Path, target: Target, shapes: Shapes) -> bool:
    """Delete the graph's cached TensorRT engines. False if it had none, so that they were not the fault."""
    folder = _gpu_options(graph, target, shapes).get("trt_engine_cache_path")
    if folder is None or not any(Path(folder).iterdir()):
        return False
    log.warning("the cached TensorRT engine of %s failed, so it is built again", graph.name)
    shutil.rmtree(folder, ignore_errors=True)
    return True


@cache
def _card() -> str:
    """The cards and driver. Finding one also loads the CUDA libraries that pip installed."""
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    try:
        card = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError) as error:
        raise ModelError(f"no NVIDIA GPU answers ({error})") from error
    driver = card.rpartition(",")[2].strip()
    major = driver.partition(".")[0]
    if major.isdecimal() and int(major) < OLDEST_DRIVER:
        raise ModelError(f"NVIDIA driver {driver} is too old: CUDA 13 needs {OLDEST_DRIVER} or later")
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    ort.preload_dlls()
    return card
