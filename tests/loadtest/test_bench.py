from importlib.util import find_spec
from itertools import islice

import numpy as np
import orjson
import pytest

# Not importorskip: OpenVINO must first be imported through loadtest.bench, which turns its telemetry off.
if not all(map(find_spec, ("torch", "openvino", "nncf", "litserve"))):
    pytest.skip("install the `train` and `bench` extras", allow_module_level=True)

import torch

from dmsg.api import DMSG
from dmsg.errors import DmsgError, ModelError
from dmsg.inference.generator import generate_one
from dmsg.inference.package.golden import agreement
from dmsg.inference.package.manifest import STEP
from dmsg.inference.request import SlateRequest
from dmsg.inference.runtime.schedule import cosine_signal, ddim_steps
from dmsg.starter import STARTER_MODEL
from dmsg.training.paper.network import CONTEXT_TOKENS, Architecture, Network
from loadtest import shoppers
from loadtest.bench import catalogs, features, request, scale
from loadtest.bench.report import Ratio, Report, Table
from loadtest.bench.samplers import peers, plain, race
from loadtest.bench.samplers.floor import Floor, measure_floor
from loadtest.bench.samplers.peers import EAGER, Case, Contender
from loadtest.bench.samplers.weights import export_plain
from loadtest.bench.servers import peers as server_peers
from loadtest.bench.servers import sweep
from loadtest.traffic import Samples
from tests.inference.jobs import fast_job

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
        race.race(contenders, rounds=1)


def test_ratios_are_to_the_fastest_peer_of_each_kind():
    times = {EAGER: (160, False), "Float": (39, False), "Int8": (30, True), race.OURS: (20, True)}
    results = {
        name: race.Result(Contender(name, 1, int8, lambda: LATENTS), ms, 1)
        for name, (ms, int8) in times.items()
    }
    found = [(ratio.value, ratio.verdict) for ratio in race.ratios(5, results)]
    assert found == [(8, "met"), (1.95, "missed"), (1.5, "met")]


def test_the_floor_counts_the_weights_in_the_loop(network):
    # enter and leave; four dense layers around the block; self- and cross-attention; a gated feed-forward
    assert measure_floor(network).weights == 2 * 8 * 80 + (4 + 4 + 2) * 80 * 80 + 3 * 80 * 40
    assert Floor(1_000, rate=1e6, bandwidth=1e5).seconds(slots=5, steps=50) == (0.25, 0.5)


def load(rate, ms, status=200):
    """One second at that rate."""
    statuses = np.array([status] + [200] * (rate - 1))
    return Samples(np.linspace(0, 1 - ms / 1000, rate), np.full(rate, ms / 1000), statuses)


def test_throughput_counts_only_loads_that_were_quick_and_whole():
    loads = [load(100, 8), load(200, 19), load(300, 19, 429), load(400, 21)]
    assert sweep.Curve("DMSG", load(9, 4), 500, loads).throughput(20) == pytest.approx(200)


@pytest.mark.parametrize(("litserves_ms", "ratio"), [(19, 4), (21, 20)])
def test_each_peer_is_taken_at_its_best(litserves_ms, ratio):
    ours = sweep.Curve("DMSG", load(9, 4), 600, [load(200, 19)])
    searches = [sweep.Curve("", load(9, 3), 300, []), sweep.Curve("", load(9, 5), 400, [])]
    litserve = sweep.Curve("", load(9, 10), 200, [load(50, litserves_ms)])
    found = sweep.ratios(ours, searches, [sweep.Curve("", load(9, 30), 100, []), litserve], limit=20)
    assert [each.value for each in found] == pytest.approx([0.75, 1.5, ratio, 3])
    assert [each.verdict for each in found] == ["missed", "met", "met", "met"]


def test_the_plain_search_service_finds_the_nearest_items(model, sample_catalog, tmp_path):
    server_peers.write_stock(DMSG(model, sample_catalog), tmp_path)
    with server_peers.search(tmp_path, threaded=True) as server:
        items = server.http.post("/slate", json={"prompt": "camera tripod"}).json()["items"]
    assert len(items) == 5 and "Tripod" in items[0]["title"] and "price" in items[0]["attributes"]


def test_litserves_plain_loop_samples_as_ours_does(model, sample_catalog):
    from loadtest.bench.servers.litserve_peer import PlainSampler

    jobs = [fast_job(model, sample_catalog, "camera kit", candidates=count) for count in (30, 96)]
    for got, wanted in zip(
        PlainSampler(STARTER_MODEL / STEP)(jobs), model.denoiser.sample(jobs), strict=True
    ):
        assert got.argmax(1).tolist() == wanted.argmax(1).tolist()


def test_every_request_field_is_timed_with_a_request_that_is_valid(model, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogs, "KEPT", tmp_path)
    catalog = catalogs.kept_store(300).open(model.space)
    requests = [next(kind.requests(0)) for kind in features.kinds(300).values()]
    assert {name for fields in requests for name in fields} == set(SlateRequest.model_fields) - {"seed"}
    for fields in requests:
        assert (
            generate_one(model, catalog, SlateRequest(**{**fields, "fill": True})).catalog == catalog.version
        )


def test_shoppers_prompts_miss_the_prompt_cache():
    assert len(set(islice(shoppers.prompts(forms=[shoppers.FORMS["A thing"]]), 6_000))) == 6_000


def test_fields_become_arguments():
    fields = {"prompt": "tea", "fill": True, "exclude": ["a", "b"], "max_per": {"brand": 1}}
    assert list(features.flags(fields)) == [
        "tea",
        "--fill",
        "--exclude=a",
        "--exclude=b",
        '--max-per={"brand":1}',
    ]


def test_a_profiler_that_could_not_attach_gives_no_figure():
    assert request.held_samples("Wrote raw flamegraph data. Samples: 170 Errors: 3") == 173
    with pytest.raises(DmsgError, match="Permission Denied"):
        request.held_samples("Permission Denied: Try running again with elevated permissions")


def test_an_exact_index_has_full_recall(model, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogs, "KEPT", tmp_path)
    monkeypatch.setattr(scale, "PROMPTS", 5)
    shares = dict(scale.recall(DMSG(model, catalogs.kept_store(2_000).open(model.space))))
    assert list(shares.values()) == [1] * 4


@pytest.mark.parametrize(("value", "verdict"), [(1.5, "met"), (1.6, "missed"), (float("nan"), "missed")])
def test_a_target_may_be_an_upper_bound(value, verdict):
    assert Ratio("Slowdown", value, most=1.5).verdict == verdict


def test_a_report_is_saved_as_markdown_and_json(tmp_path):
    table = Table("Times:", ("Name", "ms"), [("slow", 1234.56), ("quick", 1.234), ("absent", None)])
    text = Report(["numpy"], [table], [Ratio("Speed", 1.5, 2)]).save(tmp_path / "part")
    assert (tmp_path / "part.md").read_text() == text
    assert "| Name | ms |\n| --- | --: |\n| slow | 1,235 |\n| quick | 1.23 |\n| absent |  |\n" in text
    assert "| Speed | 1.50 | at least 2 | missed |" in text
    assert orjson.loads((tmp_path / "part.json").read_bytes())["tables"][0]["rows"][0] == ["slow", 1234.56]
