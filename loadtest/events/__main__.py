"""The event log's figures: what logging costs a request, and a report's time and memory on a large log.

python -m loadtest.events [--events 10000000]
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from dmsg_service.events.records import FORMAT_FOLDER, SCHEMAS
from loadtest.server import serve

SIZE = 8  # items in a slate
ITEMS = 12_000
SLATES_PER_FILE = 10_000
CLICK_CHANCE = 0.125  # of an item, in the control arm: about one event a slate
PLANTED_UPLIFT = 0.05


def write_log(folder: Path, events: int) -> int:
    """A simulated experiment, in files of about the service's own size. Returns the number of slates."""
    rng = np.random.default_rng(0)
    slates = written = 0
    while written < events:
        ids = _texts("slate-", np.arange(slates, slates + SLATES_PER_FILE))
        users = rng.integers(events // 10, size=SLATES_PER_FILE)
        items = (rng.integers(ITEMS, size=(SLATES_PER_FILE, 1)) + np.arange(SIZE)).ravel()
        chances = np.repeat(CLICK_CHANCE * (1 + PLANTED_UPLIFT * (users % 2)), SIZE)
        clicked = np.flatnonzero(rng.random(len(items)) < chances)
        offsets = np.arange(0, len(items) + 1, SIZE)
        same = {
            "experiment": "simulated",
            "shares": '{"arm-0":0.5,"arm-1":0.5}',
            "model": "m",
            "catalog": "c",
        }
        columns = {
            "slate_id": ids,
            "user": _texts("0" * 24, users),
            "arm": _texts("arm-", users % 2),
            "prompt": _texts("a prompt of a few words, number ", rng.integers(50_000, size=SLATES_PER_FILE)),
            "items": pa.ListArray.from_arrays(offsets, _texts("item-", items)),
            "titles": pa.ListArray.from_arrays(offsets, _texts("A product with a title, number ", items)),
            "seconds": rng.gamma(4, 0.0005, SLATES_PER_FILE),
        }
        _write(folder, "slates", slates, columns, {**same, "context": [], "include": []})
        clicks = {"slate_id": ids.take(clicked // SIZE), "item": _texts("item-", items[clicked])}
        _write(folder, "events", slates, clicks, {"type": "click"})
        slates, written = slates + SLATES_PER_FILE, written + len(clicked)
    return slates


def _texts(prefix: str, numbers: NDArray[np.integer]) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def _write(
    folder: Path, kind: str, number: int, columns: dict[str, pa.Array], same: dict[str, object]
) -> None:
    schema, count = SCHEMAS[kind], len(columns["slate_id"])
    for name, value in {**same, "time": time.time_ns() // 1_000}.items():
        columns[name] = pa.repeat(pa.scalar(value, schema.field(name).type), count)
    path = folder / FORMAT_FOLDER / kind / "simulated" / f"{number}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns).select(schema.names).cast(schema), path, compression="zstd")


def time_report(folder: Path, events: int) -> None:
    slates = write_log(folder, events)
    began = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-m", "dmsg", "report", folder, "--json"])
    seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    arms = json.loads(output)["experiments"][0]["arms"]
    uplift, (low, high) = (arms[1]["uplift"]["click"][name] for name in ("relative", "interval"))
    print(
        f"Report on {sum(arm['events']['click'] for arm in arms):,} events and {slates:,} slates: "
        f"{seconds:.1f} s ({used.ru_utime + used.ru_stime:.1f} s of CPU, {os.cpu_count()} cores), "
        f"peak {used.ru_maxrss / 1024:,.0f} MB. "
        f"Planted uplift {PLANTED_UPLIFT:+.1%}, found {uplift:+.2%} ({low:+.2%} to {high:+.2%})."
    )


def time_logging(folder: Path, requests: int) -> None:
    """Two services take turns, request by request, so that the machine's moods fall on both alike."""

    def ask(http: httpx.Client, number: int) -> float:
        began = time.perf_counter()
        http.post("/slate", json={"prompt": f"camping kit {number}", "user": str(number)}).raise_for_status()
        return time.perf_counter() - began

    with serve() as plain, serve("--events", folder) as logging:
        pairs = [(ask(plain.http, number), ask(logging.http, number)) for number in range(requests)]
    without, with_log = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"Median request: {without:.3f} ms, and {with_log:.3f} with --events ({with_log / without - 1:+.1%})."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000, help="in the reported log; 0 skips it")
    parser.add_argument("--requests", type=int, default=5_000, help="to each service; 0 skips them")
    args = parser.parse_args()
    with TemporaryDirectory(prefix="dmsg-") as scratch:
        if args.events:  # first, while the report is the only child process to have had a peak
            time_report(Path(scratch, "simulated"), args.events)
        if args.requests:
            time_logging(Path(scratch, "served"), args.requests)


if __name__ == "__main__":
    main()
