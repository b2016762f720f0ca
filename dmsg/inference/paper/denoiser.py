"""The graphs of the paper's network, on a device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmsg.inference.package.golden import GOLDEN_SLOTS, GOLDEN_STEPS, require
from dmsg.inference.package.manifest import PREPARE, SAMPLER, STEP
from dmsg.inference.paper.cues import Cues
from dmsg.inference.paper.freshness import Curve
from dmsg.inference.paper.loop import LoopSampler
from dmsg.inference.runtime.binding import DeviceThread
from dmsg.inference.runtime.cores import usable_cores
from dmsg.inference.runtime.encoder import EncodedText
from dmsg.inference.runtime.providers import open_session
from dmsg.inference.runtime.sampler import BoundSampler, Job
from dmsg.inference.runtime.schedule import Steps, ddim_steps
from dmsg_catalog.space import Floats

CACHED_SCHEDULES = 64


@dataclass(frozen=True)
class Prompt:
    """All that sampling and rounding need from a prompt."""

    cues: Cues
    steps: Steps
    shifts: Floats
    memories: Sequence[Floats]

    def job(self, start: Floats, given: int) -> Job:
        return Job(start, given, self.steps, self.shifts, self.memories)


def fixed_tokens(tokens: Floats, count: int) -> Floats:
    """Cut, or padded with zeros, to the number that cross-attention reads."""
    fixed = np.zeros((count, tokens.shape[1]), np.float32)
    fixed[: len(tokens)] = tokens[:count]
    return fixed


class PaperDenoiser:
    def __init__(
        self,
        package: Path,
        curve: Curve,
        context_tokens: int,
        arrays: Mapping[str, NDArray[Any]],
        thread: DeviceThread | None,
    ) -> None:
        self.curve, self._context_tokens = curve, context_tokens
        self._prepare = open_session(package / PREPARE)
        self._steps = lru_cache(CACHED_SCHEDULES)(partial(ddim_steps, arrays["signal"]))
        self.sample = (
            BoundSampler(package / STEP, thread) if thread else LoopSampler(package / SAMPLER, usable_cores())
        )

    def prepare(self, encoded: EncodedText, count: int) -> Prompt:
        """Run the part of the network that is the same at each of `count` steps."""
        steps = self._steps(count)
        feed = {"times": steps.times, "prompt": encoded.vector[None]}
        if self._context_tokens:
            feed["tokens"] = fixed_tokens(encoded.tokens, self._context_tokens)[None]
        prior, centre, doubt, shifts, *memories = self._prepare.run(None, feed)
        cues = Cues(encoded.vector, prior[0], centre[0], doubt.item())
        return Prompt(cues, steps, shifts, [memory[0] for memory in memories])

    def check(
        self,
        golden: Mapping[str, Floats],
        encoded: Sequence[EncodedText],
        least: float,
        what: str,
        every_shape: bool,
    ) -> None:
        """A, B, then A again: a captured graph that ignores new inputs answers B with A's output."""
        for slots in GOLDEN_SLOTS if every_shape else GOLDEN_SLOTS[:1]:
            for case in (0, 1, 0):
                job = self.prepare(encoded[case], GOLDEN_STEPS).job(golden["noise"][case, :slots], given=0)
                require(self.sample([job])[0], golden[f"latents{slots}"][case], least, what)
