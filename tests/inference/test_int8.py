"""The `paper` network in int8: which weights a CPU gets, and how many threads."""

import itertools

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnx  # noqa: E402
from onnx import numpy_helper  # noqa: E402

from dmsg.inference.runtime import cores, sampler  # noqa: E402
from dmsg.inference.runtime.sampler import Job, LoopSampler  # noqa: E402
from dmsg.inference.runtime.schedule import cosine_signal, ddim_steps  # noqa: E402
from dmsg.training.paper.network import CONTEXT_TOKENS, Architecture, Network  # noqa: E402
from dmsg.training.paper.sampling import sample  # noqa: E402
from dmsg_export.paper import quantise  # noqa: E402
from dmsg_export.paper.graphs import trace_step  # noqa: E402
from dmsg_export.paper.group_norm import centred  # noqa: E402
from dmsg_export.paper.loops import as_loop  # noqa: E402

STEPS = ddim_steps(cosine_signal(), 8)
SHAPES = ((1, 32, 8), (1, 12), (1, CONTEXT_TOKENS, 12))
START, PROMPT, TOKENS = (torch.randn(shape, generator=torch.Generator().manual_seed(0)) for shape in SHAPES)


def in_torch(network):
    return sample(network, START, PROMPT / 10, TOKENS, STEPS).numpy()


def in_graph(loop, network):
    shifts = network.shift(torch.from_numpy(STEPS.times), PROMPT / 10).numpy()
    return loop(
        [Job(START[0].numpy(), 0, STEPS, shifts, [each[0].numpy() for each in network.memories(TOKENS)])]
    )


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = Network(Architecture(80, 1, 2, 40, 16, True, 1), 8, 12).eval().requires_grad_(False)
    for tensor in network.layers[0].enter[0].parameters():
        tensor += torch.randn_like(tensor) / 3
    return centred(network)


@pytest.fixture(scope="module")
def graph(network, tmp_path_factory):
    path = tmp_path_factory.mktemp("int8") / "sampler.onnx"
    onnx.save(as_loop(trace_step(quantise.quantised(network, in_torch))), path)
    return path


def test_a_cpu_whose_sums_overflow_gets_seven_bits_and_any_other_truer_ones(network, graph, tmp_path):
    model, errors = onnx.load(graph), []
    assert "MatMulInteger" in {node.op_type for node in model.graph.node}
    for index in (0, 1):
        for node in model.graph.node:
            if node.op_type == "Gather":
                node.input[1] = f"index{index}"
        model.graph.initializer.append(numpy_helper.from_array(np.array(index), f"index{index}"))
        onnx.save(model, tmp_path / "forced.onnx")
        errors.append(np.std(in_graph(LoopSampler(tmp_path / "forced.onnx", 1), network) - in_torch(network)))
    chosen = np.std(in_graph(LoopSampler(graph, 1), network) - in_torch(network))
    assert errors[0] < 0.05
    assert chosen == min(errors)


@pytest.mark.parametrize(
    ("ms", "best"), [((12, 21, 30), 1), ((12, 11, 11), 1), ((40, 28, 26), 2), ((40, 28, 9), 4)]
)
def test_more_threads_must_earn_their_cores(monkeypatch, ms, best):
    passed = []
    monkeypatch.setattr(cores.time, "perf_counter", lambda: sum(passed))
    runs = {
        threads: lambda each=each: passed.append(each) for threads, each in zip((1, 2, 4), ms, strict=True)
    }
    assert cores.best_threads(runs) == best


def test_threads_are_measured_once_and_leave_the_slate_as_it_is(network, graph, monkeypatch):
    choices, measure = itertools.count(1), sampler.best_threads
    monkeypatch.setattr(sampler, "LARGE_GRAPH", 0)
    monkeypatch.setattr(sampler, "best_threads", lambda runs: measure(runs) and next(choices))
    first, second = LoopSampler(graph, 2), LoopSampler(graph, 2)
    assert [loop.threads(slots) for loop in (first, second) for slots in (5, 100)] == [1, 2, 1, 2]
    assert np.array_equal(in_graph(second, network), in_graph(LoopSampler(graph, 1), network))
