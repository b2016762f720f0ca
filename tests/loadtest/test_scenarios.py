import subprocess
import sys
from importlib.util import find_spec
from itertools import islice

import numpy as np
import pytest

from loadtest import scenarios
from loadtest.traffic import Samples
from tests.servers import serve

# Importing Locust here would patch the standard library for every other test.
needs_locust = pytest.mark.skipif(not find_spec("locust"), reason="install the `loadtest` extra")


def samples(milliseconds, statuses=None):
    count = len(milliseconds)
    return Samples(np.zeros(count), np.array(milliseconds) / 1000, np.array(statuses or [200] * count))


def loadtest(out, *args):
    command = [sys.executable, "-m", "loadtest", "--out", out, "--seconds", "1", "--rate", "30", *args]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("scenario", "loads"),
    [("steady", (1, 1, 1)), ("ramp", (0.2, 1, 1.8)), ("spike", (0.5, 2.5, 0.5)), ("swap", (1, 1, 1))],
)
def test_a_schedule_follows_its_load(scenario, loads):
    moments = np.array(list(scenarios.schedule(scenario, rate=500, seconds=100)))
    rates = [((moments >= start) & (moments < start + 10)).sum() / 10 for start in (5, 45, 85)]
    assert rates == pytest.approx([500 * load for load in loads], rel=0.1)


def test_no_prompt_comes_twice():
    assert len({body["prompt"] for _, body in islice(scenarios.requests(0), 5_000)}) == 5_000


def test_the_p99_limit_sees_what_locust_rounds_away():
    run = samples([5] * 97 + [104] * 3)
    assert scenarios.faults(run, 105, 0) == []
    assert scenarios.faults(run, 100, 0) == ["P99 is 104.0 ms, over the limit of 100 ms"]


def test_errors_fail_a_run_only_past_their_share():
    run = samples([5] * 100, [200] * 98 + [429, 0])
    assert scenarios.faults(run, 100, 0.02) == []
    assert scenarios.faults(run, 100, 0.01) == ["2 of 100 requests failed, and 1.00% may"]
    assert scenarios.faults(samples([5], [503]), 100, 1) == ["no request was answered"]


@needs_locust
def test_swaps_under_load_on_its_own_service(tmp_path):
    done = loadtest(tmp_path, "swap", "--p99-ms", "30000")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "PASS  swap" in done.stdout
    assert "/catalog" in (tmp_path / "loadtest-swap.html").read_text()
    statuses = np.loadtxt(tmp_path / "loadtest-swap.csv", delimiter=",", skiprows=1)[:, 2]
    assert statuses.tolist() == [200] * len(list(scenarios.schedule("swap", 30, 1)))


@needs_locust
@pytest.mark.parametrize(
    ("key", "args", "fault"),
    [
        ("right", ("--p99-ms", "0.01"), "over the limit"),
        ("right", ("--rate", "0.001"), "nothing was sent"),
        ("wrong", (), "no request was answered"),
    ],
)
def test_a_bad_run_exits_with_1(tmp_path, monkeypatch, guarded, key, args, fault):
    monkeypatch.setenv("DMSG_API_KEY", key)
    done = loadtest(tmp_path, "steady", "--url", guarded.url, *args)
    assert (done.returncode, fault in done.stdout) == (1, True), done.stdout + done.stderr


def test_a_named_service_keeps_its_catalog(tmp_path, guarded):
    done = loadtest(tmp_path, "swap", "--url", guarded.url)
    assert (done.returncode, "replaces the catalog" in done.stderr) == (2, True)


@pytest.fixture(scope="module")
def guarded():
    with serve("--api-key", "right") as server:
        yield server
