"""What the scenarios share: a scratch store, steady load in the background, and findings."""

import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from dmsg.errors import DmsgError
from dmsg.inference.model import CACHED_PROMPTS, load_model
from dmsg_catalog.space import ItemSpace
from dmsg_catalog.store.versions import Store
from loadtest import traffic
from loadtest.server import Server

ITEMS = 12_000  # in an ordinary version: about the size of the paper's Bundle catalog
MB = 2**20


@dataclass(frozen=True)
class Finding:
    name: str
    figure: str
    target: str = ""
    met: bool | None = None  # None: a figure with no target

    def __str__(self) -> str:
        verdict = {True: "PASS", False: "FAIL", None: ""}[self.met]
        return f"{verdict:<5} {self.name}: {self.figure}" + (
            f" (target: {self.target})" if self.target else ""
        )


def starter_space() -> ItemSpace:
    return load_model(Path(str(files("dmsg.starter") / "model")), device="cpu").space


@contextmanager
def scratch_store() -> Iterator[Store]:
    with tempfile.TemporaryDirectory(prefix="dmsg-resilience-") as folder:
        yield Store(folder)


@contextmanager
def steady_load(
    server: Server,
    requests: Iterator[bytes],
    rate: float,
    on_reply: Callable[[int, bytes], None] | None = None,
) -> Iterator[Future[traffic.Samples]]:
    """Open-loop load for as long as the block runs, and two hours at most."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(
                traffic.send, server.url, requests, seconds=7200, rate=rate, stop=stop, on_reply=on_reply
            )
        finally:
            stop.set()


def fill_caches(server: Server, requests: Iterator[bytes]) -> None:
    """Full load until the prompt cache and the samplers' buffers reach their bounds, swaps or no swaps."""
    server.wait_for_helpers()
    sent = 0
    while sent < 2 * CACHED_PROMPTS * (1 + len(server.helpers())):
        sent += len(traffic.send(server.url, requests, seconds=2, connections=32))


def activate(server: Server, store: Store, version: str, *, bad: bool = False) -> float:
    """Move the pointer. Returns the seconds until the service serves that version, or refuses a bad one."""
    store.activate(version, verify=False)
    moved = time.perf_counter()
    while time.perf_counter() < moved + 120:
        info = server.http.get("/catalog").json()
        if (info["refused"] or {} if bad else info).get("version") == version:
            return time.perf_counter() - moved
        time.sleep(0.1)
    raise DmsgError(
        f"the service never {'refused' if bad else 'served'} {version}. It printed:\n{server.log()}"
    )


def all_answered(samples: traffic.Samples) -> Finding:
    statuses = samples.statuses()
    return Finding("replies by status", str(statuses), "only 200", set(statuses) == {200})


def memory_held(before: float, after: float) -> Finding:
    figure = f"{before / MB:.0f} MB, then {after / MB:.0f} MB, {after / before - 1:+.1%}"
    return Finding("resident memory", figure, "at most 5% more", after <= 1.05 * before)


def peak_memory(server: Server) -> Finding:
    processes = [server.process.pid, *(helper.pid for helper in server.helpers())]
    return Finding("peak resident memory", f"{sum(map(peak_megabytes, processes)):.0f} MB")


def peak_megabytes(pid: int) -> float:
    """The kernel's high-water mark, on Linux. That of `getrusage` would start at the parent process's."""
    [kilobytes] = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1024
