"""Does DMSG beat search? Each search is shuffled until it is as fresh, then compared prompt by prompt."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from dmsg.training.evaluation.metrics import freshness, score_slates
from dmsg.training.evaluation.ranking import pool_for, shuffled_slates
from dmsg.training.evaluation.task import Task
from dmsg_catalog.space import Rows

CONFIDENCE = 0.95
WIDEST_MARGIN = 2.0  # bert_score lies between 0 and 1, so this margin allows any difference

Outcome = Literal["better", "worse", "undecided"]


@dataclass(frozen=True)
class Comparison:
    baseline: str
    pool: float  # its slates are drawn from this many of its best items
    freshness: float
    bert_score: float
    difference: float  # DMSG's bert_score less the baseline's
    margin: float  # half the width of the difference's confidence interval
    outcome: Outcome


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    summary: str
    comparisons: list[Comparison]  # the strongest search first


def decide(task: Task, draws: Rows, searches: dict[str, Rows]) -> Verdict:
    """`draws` are DMSG's, and `searches` holds a ranking for each search."""
    fresh, ours = float(freshness(draws).mean()), _relevance(task, draws)
    comparisons = [_compare(task, ours, fresh, name, ranking) for name, ranking in searches.items()]
    comparisons.sort(key=lambda comparison: comparison.difference)
    # DMSG must beat every search, so the one that it does worst against decides.
    deciding = min(comparisons, key=lambda c: ("worse", "undecided", "better").index(c.outcome))
    opening = {
        "better": "DMSG beats search on this data",
        "worse": "DMSG loses to search on this data",
        "undecided": "This data does not show whether DMSG beats search",
    }[deciding.outcome]
    summary = (
        f"{opening}. At freshness {fresh:.2f} its bert_score is {ours.mean():.3f}, against "
        f"{deciding.bert_score:.3f} for shuffled {deciding.baseline} search: a difference of "
        f"{deciding.difference:+.3f} ± {deciding.margin:.3f} ({CONFIDENCE:.0%} confidence)."
    )
    return Verdict(deciding.outcome, summary, comparisons)


def margin_of_mean(values: NDArray[np.float64], prompts: list[str]) -> float:
    """Half the confidence interval. Values with one prompt err together, so they count as one cluster."""
    clusters: dict[str, int] = {}
    cluster_of = [clusters.setdefault(prompt.casefold(), len(clusters)) for prompt in prompts]
    if (count := len(clusters)) < 2:
        return WIDEST_MARGIN
    residuals = np.bincount(cluster_of, values - values.mean())
    error = np.sqrt(count / (count - 1) * np.square(residuals).sum()) / len(values)
    return float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * error)


def _compare(task: Task, ours: NDArray[np.float64], fresh: float, name: str, ranking: Rows) -> Comparison:
    pool = pool_for(fresh, task.size, ranking.shape[1])
    draws = shuffled_slates(ranking, task.size, pool)
    theirs = _relevance(task, draws)
    difference = float((ours - theirs).mean())
    asked = zip(task.held_out, task.contexts, strict=True)
    margin = margin_of_mean(ours - theirs, [example.prompt or str(context) for example, context in asked])
    outcome: Outcome = "better" if difference > margin else "worse" if difference < -margin else "undecided"
    return Comparison(
        name, pool, float(freshness(draws).mean()), float(theirs.mean()), difference, margin, outcome
    )


def _relevance(task: Task, draws: Rows) -> NDArray[np.float64]:
    return np.asarray(score_slates(task.judge, draws, task.held_out, None)["bert_score"].mean(1))
