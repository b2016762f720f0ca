"""Where a default request's time goes, and how much of it holds the GIL."""

import logging
import re
import subprocess
import sysconfig
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from timeit import repeat

import psutil

from dmsg.api import load
from dmsg.errors import DmsgError
from dmsg.inference.generator import generate
from dmsg.inference.request import SlateRequest
from dmsg_catalog.store.versions import Store
from dmsg_service.helpers.messages import Errand, read_slates, write_order, write_slates
from dmsg_service.metrics import STAGES
from loadtest import shoppers, traffic
from loadtest.bench.catalogs import kept_store
from loadtest.bench.clients import ask_for_kits
from loadtest.bench.report import Cell, Report, Table
from loadtest.resilience.rig import ITEMS
from loadtest.server import Server, serve, serve_apart

SAMPLE_RATE = 250  # a second: low enough for py-spy to keep to it
TIMED = 100  # requests whose Server-Timing is read, for each second of the run
CROWD = 32  # clients
NAMES = {
    "queue": "Reading the request, and waiting for a thread",
    "encode": "Reading the prompt, encoding it and making the shortlist",
    "sample": "The model: its candidates, and 50 steps",
    "round": "Rounding, variants and order",
}

log = logging.getLogger("dmsg.bench")


def run(seconds: int) -> Report:
    requests, store = shoppers.bodies(), kept_store(ITEMS)
    with serve_apart("--store", store.location, "--device", "cpu") as server:
        log.info("profiling the service")
        ask_for_kits(server)
        stages = _stages(server, islice(requests, TIMED * seconds))
        cpu, held = _cpu_ms(server, requests, seconds), _gil_ms(server, requests, seconds)
    with serve("--store", store.location, "--device", "cpu") as server:
        ask_for_kits(server)
        front = _event_loop_ms(server, requests, seconds) + _messages_ms(store)
    if held > cpu:  # a thread that waits for a core keeps the GIL meanwhile
        raise DmsgError("the GIL seemed held for longer than the service ran: try again on an idle machine")
    rows: list[tuple[Cell, ...]] = [
        *((NAMES[stage], ms) for stage, ms in stages.items()),
        ("All the service's CPU time, HTTP included", cpu),
        (f"The {held / cpu:.0%} of that which holds the GIL", held),
    ]
    caps = [("It makes the slate", held, round(1000 / held)), ("A helper does", front, round(1000 / front))]
    return Report(
        ("onnxruntime", "py-spy"),
        [
            Table(f"The mean request for 5 items from {ITEMS:,}, on one core:", ("Part", "ms"), rows),
            Table("The cap on the service's own process:", ("If", "GIL, ms", "Requests a second"), caps),
        ],
    )


def _stages(server: Server, requests: Iterator[bytes]) -> dict[str, float]:
    kind = {"Content-Type": "application/json"}
    replies = (server.http.post("/slate", content=body, headers=kind).raise_for_status() for body in requests)
    timings = [dict(re.findall(r"(\w+);dur=([\d.]+)", reply.headers["server-timing"])) for reply in replies]
    return {stage: mean(float(timing[stage]) for timing in timings) for stage in STAGES}


def _cpu_ms(server: Server, requests: Iterator[bytes], seconds: int) -> float:
    process = psutil.Process(server.process.pid)
    before = sum(process.cpu_times()[:2])
    sent = traffic.send(server.url, requests, seconds=seconds, connections=1)
    return 1000 * float(sum(process.cpu_times()[:2]) - before) / len(sent)


def _event_loop_ms(server: Server, requests: Iterator[bytes], seconds: int) -> float:
    """The CPU time of the thread that reads and answers every request, under full load."""

    def spent() -> float:
        [loop] = [
            each for each in psutil.Process(server.process.pid).threads() if each.id == server.process.pid
        ]
        return loop.user_time + loop.system_time

    before = spent()
    sent = traffic.send(server.url, requests, seconds=seconds, connections=CROWD)
    return 1000 * (spent() - before) / len(sent)


def _messages_ms(store: Store) -> float:
    """To write a request for a helper, and to read its slate."""
    loaded = load(store=store.location, device="cpu")
    requests = [SlateRequest(prompt=prompt) for prompt in islice(shoppers.prompts(), loaded.model.max_batch)]
    errand = Errand((loaded.model.version, loaded.catalog.version), False, requests)
    reply = write_slates(generate(loaded.model, loaded.catalog, requests))
    times = repeat(lambda: (write_order(errand), read_slates(reply)), number=1, repeat=TIMED)
    return 1000 * median(times) / len(requests)


def _gil_ms(server: Server, requests: Iterator[bytes], seconds: int) -> float:
    """py-spy looks at the idle service before and after the load, and finds the GIL free."""
    spy = str(Path(sysconfig.get_path("scripts"), "py-spy"))
    options = f"--gil --nonblocking --rate {SAMPLE_RATE} --duration {seconds + 2} --format raw"
    with TemporaryDirectory(prefix="dmsg-bench-") as scratch:
        command = [
            spy,
            "record",
            "--pid",
            str(server.process.pid),
            *options.split(),
            "-o",
            f"{scratch}/stacks",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as spying:
            assert spying.stdout is not None
            printed = spying.stdout.readline()  # once it has attached
            sent = traffic.send(server.url, requests, seconds=seconds, connections=1)
            printed += spying.stdout.read()
    return 1000 * held_samples(printed) / SAMPLE_RATE / len(sent)


def held_samples(printed: str) -> int:
    """A sample that py-spy could not read was changing under it, so the GIL was held then too."""
    counts = re.search(r"Samples: (\d+) Errors: (\d+)", printed)
    if counts is None:
        raise DmsgError(f"py-spy could not watch the service, which may need root. It printed:\n{printed}")
    return int(counts[1]) + int(counts[2])
