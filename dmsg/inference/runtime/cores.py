"""The CPU: its name, how many of its cores this process may really use, and how many threads pay."""

import os
import platform
import re
import time
from collections.abc import Callable, Sequence
from math import inf
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
CPUINFO = Path("/proc/cpuinfo")
ROUNDS = 7  # of a race between thread counts


def usable_cores(cgroup: Path = CGROUP) -> int:
    """The cores in the affinity mask, or the container's quota in whole cores if that is less.

    Libraries count the host's cores, and get throttled.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, v1
        try:
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in names).split())
        except OSError, ValueError:  # no such file, or the quota is "max"
            continue
        if quota > 0:
            return max(1, min(cores, quota // period))
    return cores


def processor() -> str:
    """Its name, and the instruction sets that matter most to int8."""
    text = CPUINFO.read_text() if CPUINFO.exists() else ""
    [name, *_] = re.findall(r"model name\s*: (.*)", text) or [platform.machine()]
    sets = sorted(set(re.findall(r"\b(?:avx2|avx512f|\w+_vnni|amx_int8|asimddp)\b", text)))
    return f"{name} ({', '.join(sets)})" if sets else name


def quickest(ways: Sequence[tuple[float, Callable[[], object]]]) -> int:
    """Which of these ways to do the same work is quickest, by enough to be worth its cores.

    Each is a share and a run: it replaces the best before it if it takes less than that share of its time.
    Best times are compared, since the answer is kept, and whatever else runs now can only add to them.
    """
    seconds = [inf] * len(ways)
    for _round in range(ROUNDS):  # by turns, so that a change in the machine's speed reaches all alike
        for way, (_, run) in enumerate(ways):
            started = time.perf_counter()
            run()
            seconds[way] = min(seconds[way], time.perf_counter() - started)
    best = 0
    for way, (share, _) in enumerate(ways):
        if seconds[way] < share * seconds[best]:
            best = way
    return best
