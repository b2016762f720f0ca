"""The `paper` network in int8: which weights a CPU gets, and how many threads."""

import itertools
import threading

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnx  # noqa: E402
from onnx import numpy_helper  # noqa: E402

from dmsg.inference.paper import loop as loops  # noqa: E402
from dmsg.inference.paper.loop import ALONE, LoopSampler, Way, open_ways  # noqa: E402
from dmsg.inference.paper.shares import Share  # noqa: E402
from dmsg.inference.runtime import cores  # noqa: E402
from dmsg.inference.runtime.sampler import Job, stack  # noqa: E402
from dmsg.inference.runtime.schedule import cosine_signal, ddim_steps  # noqa: E402
from dmsg.training.paper.network import CONTEXT_TOKENS, Architecture, Network  # noqa: E402
from dmsg.training.paper.sampling import sample  # noqa: E402
from dmsg_export.paper.graphs import int8_loop, trace_step  # noqa: E402
from dmsg_export.paper.group_norm import centred  # noqa: E402
from dmsg_export.paper.loops import as_loop  # noqa: E402

STEPS = ddim_steps(cosine_signal(), 8)
SHAPES = ((1, 32, 8), (1, 12), (1, CONTEXT_TOKENS, 12))
START, PROMPT, TOKENS = (torch.randn(shape, generator=torch.Generator().manual_seed(0)) for shape in SHAPES)


def in_torch(network):
    return sample(network, START, PROMPT / 10, TOKENS * PROMPT, STEPS).numpy()


def job_of(network, start=START[0], given=0, prompt=PROMPT, steps=STEPS):
    shifts = network.shift(torch.from_numpy(steps.times), prompt / 10).numpy()
    memories = [each[0].numpy() for each in network.memories(TOKENS * prompt)]
    return Job(start.numpy(), given, steps, shifts, memories)


def in_graph(loop, network):
    return loop([job_of(network)])


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = Network(Architecture(80, 2, 2, 40, 16, True, 1), 8, 12).eval().requires_grad_(False)
    for tensor in network.layers[0].enter[0].parameters():
        tensor += torch.randn_like(tensor) / 3
    return centred(network)


@pytest.fixture(scope="module")
def graph(network, tmp_path_factory):
    path = tmp_path_factory.mktemp("int8") / "sampler.onnx"
    onnx.save(int8_loop(network, in_torch), path)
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


def chosen_from(monkeypatch, ms):
    """Each way's runs take its milliseconds in turn."""
    passed, ways = [], (ALONE, Way(2, by_slot=True), Way(2), Way(4, by_slot=True))
    monkeypatch.setattr(cores.time, "perf_counter", lambda: sum(passed))
    runs = [lambda turns=turns: passed.append(next(turns)) for turns in map(itertools.cycle, ms)]
    return cores.quickest([(way.worthwhile, run) for way, run in zip(ways, runs, strict=False)])


@pytest.mark.parametrize(
    ("ms", "best"),
    [
        ((12, 21, 20, 30), 0),
        ((40, 39, 36, 39), 0),
        ((40, 28, 26, 27), 1),
        ((40, 28, 22, 26), 2),
        ((40, 28, 27, 9), 3),
    ],
)
def test_more_threads_must_earn_their_cores(monkeypatch, ms, best):
    assert chosen_from(monkeypatch, [[each] for each in ms]) == best


def test_a_core_that_is_busy_for_most_of_the_measurement_is_not_given_up(monkeypatch):
    assert chosen_from(monkeypatch, [[54], [60, 58, 31, 59]]) == 1


def test_threads_are_measured_once_and_leave_the_slate_as_it_is(network, graph, monkeypatch):
    choices = itertools.count(1)
    monkeypatch.setattr(loops, "LARGE_GRAPH", 0)
    monkeypatch.setattr(loops, "quickest", lambda ways: [cores.quickest(ways), next(choices)][1])
    first, second, alone = LoopSampler(graph, 2), LoopSampler(graph, 2), LoopSampler(graph, 1)
    assert [loop.way(slots) for loop in (first, second) for slots in (5, 100)] == [Way(2, True), Way(2)] * 2
    for jobs in ([job_of(network)], [job_of(network, START[0, :5])], [job_of(network)] * 2):
        assert np.array_equal(second(jobs), alone(jobs))


def test_a_way_that_changes_the_slate_is_never_chosen(graph, monkeypatch):
    monkeypatch.setattr(loops, "LARGE_GRAPH", 0)
    monkeypatch.setattr(loops, "quickest", lambda ways: 1)
    monkeypatch.setattr("dmsg.inference.paper.shares.SharedSlate.__call__", lambda _, feed: feed["x"])
    assert LoopSampler(graph, 3).way(32) == Way(2)


@pytest.mark.parametrize("threads", [2, 3, 4])
def test_threads_that_share_the_slots_give_the_same_bits_slate_after_slate(network, graph, threads):
    alone, shared = open_ways(graph, [ALONE, Way(threads, by_slot=True)]).values()
    for slots, given, prompt in ((32, 0, PROMPT), (20, 12, PROMPT), (32, 2, -PROMPT)):
        feed = stack([job_of(network, START[0, :slots], given, prompt)])
        assert np.array_equal(shared(feed), alone(feed))


@pytest.mark.parametrize("threads", [3, 4])
def test_few_slots_on_many_threads_give_the_same_bits(network, graph, threads):
    """Eight-bit codes hide a difference in a float's last bit nearly always, so this takes many steps."""
    alone, shared = open_ways(graph, [ALONE, Way(threads, by_slot=True)]).values()
    steps = ddim_steps(cosine_signal(), 1000)
    for start in START[0, :20].split(5):
        feed = stack([job_of(network, start, steps=steps)])
        assert np.array_equal(shared(feed), alone(feed))


def test_a_package_with_the_earlier_attention_operator_is_shared_too(network, graph, tmp_path):
    model = onnx.load(graph)
    for node in model.graph.node[-1].attribute[0].g.node:
        if node.op_type == "Attention":
            earlier = {"domain": "com.microsoft", "num_heads": network.shape.heads}
            node.CopyFrom(onnx.helper.make_node("MultiHeadAttention", node.input, node.output, **earlier))
    onnx.save(model, tmp_path / "earlier.onnx")
    alone, shared = open_ways(tmp_path / "earlier.onnx", [ALONE, Way(2, by_slot=True)]).values()
    feed = stack([job_of(network)])
    assert np.array_equal(shared(feed), alone(feed))
    assert np.std(alone(feed) - in_torch(network)) < 0.05


@pytest.mark.parametrize("in_caller", [True, False])
def test_a_share_that_fails_frees_the_others_and_spoils_no_later_slate(
    network, graph, monkeypatch, in_caller
):
    alone, shared = open_ways(graph, [ALONE, Way(3, by_slot=True)]).values()
    feed, caller, whole = stack([job_of(network)]), threading.current_thread(), Share.sample

    def failing(share, feed, meet, latents):
        if (threading.current_thread() is caller) == in_caller:
            meet()
            raise MemoryError
        whole(share, feed, meet, latents)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Share, "sample", failing)
        shared(feed)
    assert np.array_equal(shared(feed), alone(feed))


def test_a_graph_that_stayed_in_float_is_not_shared_by_slot(network, tmp_path):
    onnx.save(as_loop(trace_step(network)), tmp_path / "float.onnx")
    assert list(open_ways(tmp_path / "float.onnx", [ALONE, Way(2, by_slot=True)])) == [ALONE]
