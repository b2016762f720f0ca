"""Other ways to sample one slate from the same weights, each set up as its own documentation advises."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nncf
import openvino
import torch
import torch._inductor.config
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.shape_inference import quant_pre_process

from dmsg.inference.paper.loop import MOST_THREADS
from dmsg.inference.runtime.cores import usable_cores
from dmsg.inference.runtime.schedule import Steps
from dmsg.training.paper.network import Network
from dmsg.training.paper.sampling import sample
from dmsg_catalog.space import Floats
from loadtest.bench.samplers.plain import CONTEXT, DENOISER, Graph, ddim, onnx_runtime
from loadtest.bench.samplers.weights import Weights

WIDEST = min(usable_cores(), MOST_THREADS)  # the most threads that DMSG may give a lone slate
THREADS = sorted({1, min(2, WIDEST), WIDEST})
EAGER = "PyTorch, eager"


@dataclass(frozen=True)
class Case:
    """One slate's inputs, with the prompt already through the text encoder."""

    start: Floats  # (1, S, D)
    prompt: Floats  # (1, E)
    tokens: Floats  # (1, T, E)
    steps: Steps


@dataclass(frozen=True)
class Contender:
    name: str
    threads: int
    int8: bool
    run: Callable[[], Floats]  # gives the latents, (1, S, D)


def peers(weights: Weights, case: Case) -> Iterator[Contender]:
    compiled, folder = _compiled(weights.network), weights.plain
    denoisers = (
        ("ONNX Runtime, plain export", False, onnx_runtime, folder / DENOISER),
        ("OpenVINO", False, open_vino, folder / DENOISER),
        ("ONNX Runtime, dynamic int8", True, onnx_runtime, _dynamic_int8(folder)),
        ("OpenVINO, NNCF int8", True, open_vino, _nncf_int8(folder, case)),
    )
    axes = {"batch": 1, "slots": case.start.shape[1]}
    for threads in THREADS:
        yield Contender(EAGER, threads, False, partial(in_torch, weights.network, case, threads))
        yield Contender("torch.compile", threads, False, partial(in_torch, compiled, case, threads))
        for name, int8, runtime, graph in denoisers:
            # One thread: a second pool would spin beside the denoiser's.
            context, denoiser = runtime(folder / CONTEXT, 1, {}), runtime(graph, threads, axes)
            yield Contender(name, threads, int8, partial(in_graphs, context, denoiser, case))


def in_torch(network: Network, case: Case, threads: int) -> Floats:
    torch.set_num_threads(threads)
    start, prompt, tokens = map(torch.from_numpy, (case.start, case.prompt, case.tokens))
    return sample(network, start, prompt, tokens, case.steps).numpy()


def in_graphs(context: Graph, denoiser: Graph, case: Case) -> Floats:
    return ddim(denoiser, case.start, case.prompt, context({"tokens": case.tokens}), case.steps)


def _compiled(network: Network) -> Network:
    """Fixed shapes, and frozen weights, which Inductor can then pack for the CPU."""
    torch._inductor.config.freezing = True
    torch._inductor.config.cpp.dynamic_threads = True  # one set of kernels for every thread count
    compiled = copy.copy(network)
    for name in ("shift", "denoise"):
        setattr(compiled, name, torch.compile(getattr(network, name), fullgraph=True, dynamic=False))
    return compiled


def open_vino(graph: Path, threads: int, axes: Mapping[str, int]) -> Graph:
    """Fixed shapes, the latency hint, and no copy of inputs or outputs."""
    model = openvino.Core().read_model(graph)
    if axes:
        shapes = {port.any_name: port.partial_shape for port in model.inputs}
        # The free axes come first, in the order of `axes`.
        model.reshape(
            {
                name: [list(axes.values())[i] if axis.is_dynamic else axis for i, axis in enumerate(shape)]
                for name, shape in shapes.items()
            }
        )
    config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    request = openvino.Core().compile_model(model, "CPU", config).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True).to_tuple()


def _dynamic_int8(folder: Path) -> Path:
    """Per channel, and with the reduced range that a CPU without VNNI needs."""
    prepared, out = folder / "prepared.onnx", folder / "dynamic-int8.onnx"
    if not out.exists():
        quant_pre_process(folder / DENOISER, prepared, skip_symbolic_shape=True)
        quantize_dynamic(prepared, prepared, weight_type=QuantType.QInt8, per_channel=True, reduce_range=True)
        prepared.rename(out)
    return out


def _nncf_int8(folder: Path, case: Case) -> Path:
    """The transformer recipe, calibrated on the steps of one slate."""
    out = folder / "nncf-int8.xml"
    if not out.exists():
        feeds, denoiser = [], onnx_runtime(folder / DENOISER, 1, {})

        def recorded(feed: dict[str, Floats]) -> Sequence[Floats]:
            feeds.append(dict(feed))
            return denoiser(feed)

        in_graphs(onnx_runtime(folder / CONTEXT, 1, {}), recorded, case)
        model = nncf.quantize(
            openvino.Core().read_model(folder / DENOISER),
            nncf.Dataset(feeds),
            subset_size=len(feeds),
            model_type=nncf.ModelType.TRANSFORMER,
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
        )
        openvino.save_model(model, out, compress_to_fp16=False)
    return out
