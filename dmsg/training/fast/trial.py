"""Scoring a tuning on held-out slates, in PyTorch, through the same proposals and jobs that serve."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from dmsg.inference.fast.proposal import Expectation, Proposal, make_job, propose
from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.request import DEFAULT_STEPS
from dmsg.training.corpus import Embedded
from dmsg.training.data.directory import Example
from dmsg.training.evaluation.metrics import freshness, score_slates
from dmsg.training.evaluation.task import DRAWS
from dmsg.training.evaluation.together import TWIN_COSINE
from dmsg.training.fast.fitting import Fitted
from dmsg.training.fast.sampling import expectation, sample
from dmsg_catalog.catalog import NO_ROWS, Catalog
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.space import Floats, Rows

SAMPLE_BATCH = 40


@dataclass(frozen=True)
class Case:
    given: Rows
    wanted: Example


def whole(slates: Sequence[Example]) -> list[Case]:
    return [Case(NO_ROWS, slate) for slate in slates if slate.prompt]


def halved(slates: Sequence[Example]) -> list[Case]:
    """Half of each slate is given, and the other half is wanted."""
    rng = np.random.default_rng(0)
    halves = [(slate, np.split(rng.permutation(slate.rows), [len(slate.rows) // 2])) for slate in slates]
    return [Case(given, Example(slate.prompt, tuple(rest))) for slate, (given, rest) in halves if len(given)]


class Trial:
    def __init__(
        self,
        fitted: Fitted,
        data: Embedded,
        catalog: Catalog,
        judge: Floats,
        cases: Sequence[Case],
        size: int,
    ) -> None:
        self._fitted, self._data, self._catalog, self._judge = fitted, data, catalog, judge
        self.cases, self._size = cases, size
        self._layout = fitted.network.layout
        self._expected = [self._expect(case) for case in cases]
        self.scores, self._proposals = cache(self._scores), lru_cache(2)(self._propose)

    def _scores(self, tuning: Tuning, asked_freshness: float) -> dict[str, float]:
        draws = self.draws(tuning, asked_freshness)
        wanted = [case.wanted for case in self.cases]
        scores = score_slates(self._judge, draws, wanted, None)
        hits = scores["hit_precision"] * self._size
        lengths = np.array([[len(slate.rows)] for slate in wanted])
        return {
            "bert_score": float(scores["bert_score"].mean()),
            "f1": float(np.mean(2 * hits / (self._size + lengths))),
            "recall": float(np.mean(hits / lengths)),
            "freshness": float(freshness(draws).mean()),
            "twins": self.twins([slate[slate >= 0] for slate in draws.reshape(-1, self._size)]),
        }

    def twins(self, slates: Sequence[Sequence[int] | Rows]) -> float:
        """The share of slates that hold two near-synonyms."""
        vectors = (self._data.vectors[list(rows[: self._size])] for rows in slates)
        return float(np.mean([(np.triu(each @ each.T, 1) > TWIN_COSINE).any() for each in vectors]))

    def draws(self, tuning: Tuning, asked_freshness: float) -> Rows:
        """(cases, draws, size), from the same noise for every tuning. -1 is an empty slot."""
        rng, size = np.random.default_rng(0), self._size
        draws = np.full((len(self.cases), DRAWS if asked_freshness else 1, size), -1)
        proposals = self._proposals(tuning.centre, tuning.partners)
        places = [(i, draw) for i, draw in np.ndindex(draws.shape[:2]) if len(proposals[i].rows)]
        for first in range(0, len(places), SAMPLE_BATCH):
            batch = places[first : first + SAMPLE_BATCH]
            jobs = [
                make_job(
                    self._layout,
                    self._expected[i],
                    proposals[i],
                    tuning,
                    asked_freshness,
                    rng,
                    size,
                    DEFAULT_STEPS,
                )
                for i, _ in batch
            ]
            for (i, draw), scores in zip(batch, sample(self._fitted.network, jobs), strict=True):
                for slot in range(min(scores.shape)):
                    best = scores[slot].argmax()
                    draws[i, draw, slot], scores[:, best] = proposals[i].rows[best], -np.inf
        return draws

    def _propose(self, centre: float, partners: float) -> list[Proposal]:
        """No other part of a tuning changes a proposal."""
        catalog, memory = self._catalog, self._fitted.memory
        tuning = Tuning(temperature=0, pull=0, apart=0, centre=centre, partners=partners)
        proposals = []
        for case, expected in zip(self.cases, self._expected, strict=True):
            eligible = Eligible(catalog).without(np.sort(case.given))
            proposals.append(
                propose(catalog, self._layout, memory, tuning, expected, case.given, eligible, self._size)
            )
        return proposals

    def _expect(self, case: Case) -> Expectation:
        fitted, prompt = self._fitted, case.wanted.prompt
        words, _ = fitted.memory.read(prompt)
        return expectation(fitted.network, self._data.prompts[prompt], words, self._catalog.keys(case.given))
