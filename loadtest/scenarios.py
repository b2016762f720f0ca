"""The load scenarios, and the verdict on a run. `locustfile.py` plays them."""

from collections.abc import Callable, Iterator
from itertools import count
from random import Random
from typing import Any

from loadtest.traffic import Samples, prompts

# The load, as a multiple of the base rate, when that share of the run has passed.
LOADS: dict[str, Callable[[float], float]] = {
    "steady": lambda share: 1,
    "ramp": lambda share: 2 * share,
    "spike": lambda share: 2.5 if 0.45 <= share < 0.55 else 0.5,
    "swap": lambda share: 1,
}
PEAK = 2.5  # no load is higher
SWAP_SECONDS = 2.0  # between catalog changes, in `swap`


def schedule(scenario: str, rate: float, seconds: float) -> Iterator[float]:
    """Poisson arrivals, in seconds from the start: drawn at the peak rate, and thinned to the load."""
    random, moment = Random(0), 0.0
    while (moment := moment + random.expovariate(PEAK * rate)) < seconds:
        if random.random() * PEAK < LOADS[scenario](moment / seconds):
            yield moment


def requests(seed: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """A name for the report, and a body. No prompt comes twice, and one slate in ten is longer."""
    for number, prompt in zip(count(1), prompts(seed)):
        yield (
            ("default size", {"prompt": prompt})
            if number % 10
            else ("size 10", {"prompt": prompt, "size": 10})
        )


def faults(samples: Samples, p99_ms: float, errors: float) -> list[str]:
    """Why the run fails, if it does. `errors` is the share of requests that may go without a slate."""
    failed = int((samples.status != 200).sum())
    if failed == len(samples):
        return ["no request was answered" if failed else "nothing was sent"]
    found = []
    if failed > errors * len(samples):
        found.append(f"{failed:,} of {len(samples):,} requests failed, and {errors:.2%} may")
    if samples.ms(99) > p99_ms:
        found.append(f"P99 is {samples.ms(99):.1f} ms, over the limit of {p99_ms:g} ms")
    return found
