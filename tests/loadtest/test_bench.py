from importlib.util import find_spec

import numpy as np
import orjson
import pytest

# Not importorskip: OpenVINO must first be imported through loadtest.bench, which turns its telemetry off.
if not all(map(find_spec, ("torch", "openvino", "nncf", "litserve"))):
    pytest.skip("install the `train` and `bench` extras", allow_module_level=True)

import torch

from dmsg.errors import ModelError
from dmsg.inference.model import encoder_files
from dmsg.inference.package.golden import agreement
from dmsg.inference.request import SlateRequest
from dmsg.inference.runtime.schedule import cosine_signal, ddim_steps
from dmsg.training.paper.network import CONTEXT_TOKENS, Architecture, Network
from loadtest.bench import features, peers, plain, runtimes, servers
from loadtest.bench.floor import Floor, measure_floor
from loadtest.bench.peers import EAGER, Case, Contender
from loadtest.bench.report import Ratio, Report, Table
from loadtest.bench.weights import export_plain
from loadtest.commands import STARTER
from loadtest.traffic import Samples

LATENTS = np.ones((1, 5, 8), np.float32)


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    shape = Architecture(80, 1, 2, 40, 16, residual_blocks=True, context_layers=1)
    return Network(shape, latent_dim=8, text_dim=12).eval().requires_grad_(False)


def test_the_plain_export_samples_as_pytorch_does_on_both_runtimes(network, tmp_path):
    export_plain(network, tmp_path)
    rng, shapes = np.random.default_rng(0), ((1, 5, 8), (1, 12), (1, CONTEXT_TOKENS, 12))
    case = Case(
        *(rng.standard_normal(shape, np.float32) for shape in shapes), ddim_steps(cosine_signal(), 50)
    )
    wanted = peers.in_torch(network, case, torch.get_num_threads())
    for runtime in (plain.onnx_runtime, peers.open_vino):
        context = runtime(tmp_path / plain.CONTEXT, 1, {})
        denoiser = runtime(tmp_path / plain.DENOISER, 1, {"batch": 1, "slots": 5})
        assert agreement(peers.in_graphs(context, denoiser, case), wanted) > 0.999


def test_openvino_sends_no_telemetry():
    from openvino_telemetry import Telemetry

    assert Telemetry.opted_out_by_env()


def test_a_peer_that_disagrees_stops_the_race():
    contenders = [Contender(EAGER, 1, False, lambda: LATENTS), Contender("Wrong", 1, False, lambda: -LATENTS)]
    with pytest.raises(ModelError, match="Wrong strays"):
        runtimes.race(contenders, rounds=1)


def test_ratios_are_to_the_fastest_peer_of_each_kind():
    times = {EAGER: (160, False), "Float": (39, False), "Int8": (30, True), runtimes.OURS: (20, True)}
    results = {
        name: runtimes.Result(Contender(name, 1, int8, lambda: LATENTS), ms, 1)
        for name, (ms, int8) in times.items()
    }
    found = [(ratio.value, ratio.verdict) for ratio in runtimes.ratios(5, results)]
    assert found == [(8, "met"), (1.95, "missed"), (1.5, None)]


def test_the_floor_counts_the_weights_in_the_loop(network):
    # enter and leave; four dense layers around the block; self- and cross-attention; a gated feed-forward
    assert measure_floor(network).weights == 2 * 8 * 80 + (4 + 4 + 2) * 80 * 80 + 3 * 80 * 40
    assert Floor(1_000, rate=1e6, bandwidth=1e5).seconds(slots=5, steps=50) == (0.25, 0.5)


def load(rate, ms, status=200):
    """One second at that rate."""
    statuses = np.array([status] + [200] * (rate - 1))
    return Samples(np.linspace(0, 1 - ms / 1000, rate), np.full(rate, ms / 1000), statuses)


def test_throughput_counts_only_loads_that_were_quick_and_whole():
    ours = servers.Curve(
        "DMSG", load(9, 4), 500, [load(100, 8), load(200, 19), load(300, 19, 429), load(400, 21)]
    )
    peer = servers.Curve("Peer", load(9, 10), 200, [load(50, 30), load(125, 49), load(150, 51)])
    found = [(ratio.value, ratio.verdict) for ratio in servers.ratios(ours, peer, ours, eager_ms=100)]
    assert found[:2] == [(pytest.approx(25), "met"), (pytest.approx(1.6), "missed")]
    assert found[2][1] == "missed" and found[3:] == [(1, None), (2.5, None)]
    assert peer.throughput(ours.limit) == 0


def test_a_peer_with_no_throughput_is_no_win():
    ours, peer = (servers.Curve("", load(9, 4), 100, [load(50, ms)]) for ms in (5, 500))
    assert servers.ratios(ours, peer, peer, eager_ms=100)[1].missed


def test_every_request_field_is_timed():
    timed = {name for fields in features.kinds(1_000).values() for name in fields}
    assert timed == set(SlateRequest.model_fields) - {"seed"}


def test_fields_become_options():
    fields = {"size": 3, "exclude": ["a", "b"], "max_per": {"brand": 1}}
    assert list(features.flags(fields)) == ["--size=3", "--exclude=a", "--exclude=b", '--max-per={"brand":1}']


def test_a_report_is_saved_as_markdown_and_json(tmp_path):
    table = Table("Times:", ("Name", "ms"), [("slow", 1234.56), ("quick", 1.234), ("absent", None)])
    text = Report(["numpy"], [table], [Ratio("Speed", 1.5, 2)]).save(tmp_path / "part")
    assert (tmp_path / "part.md").read_text() == text
    assert "| Name | ms |\n| --- | --: |\n| slow | 1,235 |\n| quick | 1.23 |\n| absent |  |\n" in text
    assert "| Speed | 1.50 | 2 | missed |" in text
    assert orjson.loads((tmp_path / "part.json").read_bytes())["tables"][0]["rows"][0] == ["slow", 1234.56]


def test_padding_does_not_reach_the_server_peers_text_vectors(model):
    from loadtest.bench.litserve_peer import FloatEncoder

    texts = ["jazz", "everything needed to bake bread at home for the first time"]
    encoded = FloatEncoder(encoder_files(STARTER / "model", model.manifest, None))(texts)
    for text, wanted in zip(texts, model.embed_texts(texts), strict=True):
        assert encoded[text].vector @ wanted > 0.95
