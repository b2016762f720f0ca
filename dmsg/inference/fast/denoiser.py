"""The graphs of the default network, on a device."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmsg.inference.fast.abroad.kinds import Kinds
from dmsg.inference.fast.memory import Memory
from dmsg.inference.fast.proposal import Expectation
from dmsg.inference.fast.sampler import BARRED, CANDIDATE_COUNTS, INPUTS, BoundSampler, Job, LoopSampler
from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.items import ItemEncoder
from dmsg.inference.package.golden import require
from dmsg.inference.package.manifest import PREPARE, SAMPLER, STEP
from dmsg.inference.runtime.binding import DeviceThread
from dmsg.inference.runtime.providers import open_session
from dmsg_catalog.space import Floats, KeyLayout

GOLDEN_ORDER = (
    0,
    1,
    2,
    0,
)  # a captured graph that ignores new inputs answers a job with the last one's output


class FastDenoiser:
    def __init__(
        self,
        package: Path,
        tuning: Tuning,
        layout: KeyLayout,
        items: ItemEncoder,
        arrays: Mapping[str, NDArray[Any]],
        thread: DeviceThread | None,
    ) -> None:
        self.tuning, self.memory, self._layout = tuning, Memory.from_arrays(arrays), layout
        has_kinds = len(items.anchors) and len(self.memory.kind_names)
        self.kinds = Kinds(self.memory, items) if has_kinds else None
        self._prepare = open_session(package / PREPARE)
        self.sample = BoundSampler(package / STEP, thread) if thread else LoopSampler(package / SAMPLER)

    def expect(self, prompt: Floats, words: Floats, given: Floats) -> Expectation:
        """On the CPU, so that every device gets the same shortlist. `given` holds keys."""
        total = given[:, self._layout.latent].sum(0, keepdims=True)
        feed = {"prompt": prompt[None], "words": words[None], "total": total}
        state, query = self._prepare.run(("state", "query"), feed)
        return Expectation(state, query[0], given)

    def check(self, golden: Mapping[str, Floats], least: float, what: str, every_shape: bool) -> None:
        for count in CANDIDATE_COUNTS if every_shape else CANDIDATE_COUNTS[:1]:
            for case in GOLDEN_ORDER:
                job = Job(*(golden[f"{name}{case}"] for name in INPUTS))
                scores = self.sample([padded(job, count)])[0][:, : len(job.keys)]
                require(added(job, scores), added(job, golden[f"scores{case}"]), least, what)


def added(job: Job, scores: Floats) -> Floats:
    """What sampling added to the logits, around each slot's mean."""
    gains: Floats = scores - job.base
    gains -= gains.mean(1, keepdims=True)
    return gains


def padded(job: Job, candidates: int) -> Job:
    more = (0, candidates - len(job.keys))
    return replace(
        job,
        keys=np.pad(job.keys, (more, (0, 0))),
        marks=np.pad(job.marks, (more, (0, 0))),
        base=np.pad(job.base, ((0, 0), more), constant_values=-BARRED),
        nearest=np.pad(job.nearest, ((0, 0), more)),
    )
