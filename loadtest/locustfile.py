"""One Locust user that sends on a schedule, without waiting for replies. `python -m loadtest` runs it.

Ordinary users wait for each reply, so a stall would delay their next requests, and hide itself.
"""

import os
import secrets
import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gevent
import numpy as np
from gevent.event import Event
from locust import FastHttpUser, constant, events, task
from locust.env import Environment

from loadtest import scenarios
from loadtest.commands import write_catalog
from loadtest.traffic import Samples

SWAPPED_ITEMS = 200

samples: list[tuple[float, float, int]] = []  # scheduled moment, latency, status
swaps: list[int] = []  # statuses
finished = Event()


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--scenario", choices=list(scenarios.LOADS), required=True)
    for name in ("--rate", "--seconds", "--p99-ms", "--errors"):
        parser.add_argument(name, type=float, required=True)
    parser.add_argument("--samples", required=True)


class Shoppers(FastHttpUser):
    concurrency = 900  # connections
    connection_timeout = network_timeout = 30.0
    insecure = False
    wait_time = constant(60)  # after the one task, in which time Locust quits

    @task
    def play_once(self) -> None:
        try:
            self.play()
        finally:
            gevent.spawn(self.environment.runner.quit)

    def play(self) -> None:
        options, pending = self.environment.parsed_options, []
        requests = scenarios.requests(secrets.randbits(32))  # a second run must miss the prompt cache too
        next(requests)  # shuffles the prompts, which is no part of the first request's time
        started = time.perf_counter()
        if options.scenario == "swap":
            pending.append(gevent.spawn(self.swap, started + options.seconds))
        for moment in scenarios.schedule(options.scenario, options.rate, options.seconds):
            gevent.sleep(max(0, started + moment - time.perf_counter()))
            pending.append(gevent.spawn(self.ask, *next(requests), started + moment))
        gevent.joinall(pending, raise_error=True)
        finished.set()

    def ask(self, name: str, body: dict[str, Any], scheduled: float) -> None:
        headers = _bearer("DMSG_API_KEY")
        with self.client.post("/slate", name=name, json=body, headers=headers, catch_response=True) as reply:
            latency = time.perf_counter() - scheduled
            reply.request_meta["response_time"] = 1000 * latency
            samples.append((scheduled, latency, reply.status_code))

    def swap(self, end: float) -> None:
        """Upload a new catalog, roll it back, and so on."""
        headers = _bearer("DMSG_ADMIN_TOKEN")
        with TemporaryDirectory() as folder:
            while time.perf_counter() < end:
                if len(swaps) % 2:
                    reply = self.client.post("/catalog/rollback", headers=headers)
                else:
                    file = write_catalog(Path(folder, "items.csv"), SWAPPED_ITEMS, seed=len(swaps))
                    data: Any = file.read_bytes()  # Locust takes bytes, though its types leave them out
                    reply = self.client.put("/catalog?wait=25", data=data, headers=headers)
                swaps.append(reply.status_code)
                gevent.sleep(min(scenarios.SWAP_SECONDS, max(0, end - time.perf_counter())))


@events.quitting.add_listener  # type: ignore[untyped-decorator]
def judge(environment: Environment, **_: Any) -> None:
    """Locust by itself passes a run that was slow, or sent nothing."""
    options: Any = environment.parsed_options
    rows = np.array(sorted(samples)).reshape(-1, 3)
    rows[:, 0] -= rows[:1, 0]
    header = "scheduled_s,latency_s,status"
    np.savetxt(options.samples, rows, ("%.6f", "%.6f", "%d"), ",", header=header, comments="")
    run = Samples(rows[:, 0], rows[:, 1], rows[:, 2].astype(np.int64))
    faults = scenarios.faults(run, options.p99_ms, options.errors)
    if options.scenario == "swap" and set(swaps) != {200}:
        faults.append(f"the catalog changes were answered with {swaps}")
    if not finished.is_set():
        faults.append("the scenario did not reach its end")
    tails = ", ".join(f"P{percentile} {run.ms(percentile):.1f} ms" for percentile in (50, 95, 99))
    counts = f"{len(run):,} requests" + f", {len(swaps)} catalog changes" * bool(swaps)
    print(f"{'FAIL' if faults else 'PASS'}  {options.scenario}: {counts}; {tails}", *faults, sep="\n      ")
    environment.process_exit_code = int(bool(faults))


def _bearer(variable: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {os.environ[variable]}"} if variable in os.environ else {}
