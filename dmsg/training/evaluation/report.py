"""What an evaluation finds. The tables, the plots and the JSON file are all views of one Report."""

from dataclasses import dataclass, field

import numpy as np

from dmsg.training.evaluation.metrics import coverage, first_seen, freshness, score_slates
from dmsg.training.evaluation.task import Task
from dmsg.training.evaluation.verdict import Verdict
from dmsg_catalog.space import Rows

FORMAT = 1
DMSG = "dmsg"
HELD_OUT = "held-out slates"


@dataclass(frozen=True)
class Figures:
    mean: dict[str, float]
    spread: dict[str, float]  # the standard deviation over prompts, each averaged over its draws


@dataclass(frozen=True)
class Exposure:
    popularity: list[int]  # counts of train slates, rising
    share: list[float]  # of the slots that went to items of that popularity or less


@dataclass(frozen=True)
class Repeats:
    """What asking again brings, for one prompt or as a mean over all."""

    new: list[list[float]]  # (draws, size): 1 where the item is in no earlier draw
    bert_score: list[float]  # (draws,)


@dataclass(frozen=True)
class Report:
    setup: dict[str, str | int | float]
    verdict: Verdict | None  # None when no search was among the baselines
    systems: dict[str, Figures]
    freshness_sweep: dict[str, Figures]  # DMSG, by the value of one request field
    orders: dict[str, Figures]
    steps: dict[str, Figures]
    search_curves: dict[str, list[Figures]]  # each search, shuffled from ever larger pools
    exposure: dict[str, Exposure]
    repeats: dict[str, Repeats]
    format: int = field(default=FORMAT, init=False)


def measure(task: Task, draws: Rows) -> Figures:
    scores = score_slates(task.judge, draws, task.held_out, task.categories)
    by_prompt = {
        **{name: each.mean(1) for name, each in scores.items()},
        "freshness": freshness(draws),
        "item_popularity": task.popularity[draws].mean((1, 2), where=draws >= 0),
    }
    means = {name: float(each.mean()) for name, each in by_prompt.items()}
    spreads = {name: float(each.std()) for name, each in by_prompt.items()}
    return Figures({**means, "coverage": coverage(draws, len(task.judge))}, spreads)


def measure_exposure(task: Task, rows: Rows) -> Exposure:
    levels, slots = np.unique(task.popularity[rows[rows >= 0]], return_counts=True)
    return Exposure(levels.tolist(), (slots.cumsum() / slots.sum()).tolist())


def measure_repeats(task: Task, draws: Rows) -> dict[str, Repeats]:
    new = first_seen(draws).astype(float)
    relevance = score_slates(task.judge, draws, task.held_out, None)["bert_score"]
    fresh = freshness(draws)
    typical = np.argmin(np.abs(fresh - fresh.mean()) + np.abs(relevance.mean(1) - relevance.mean()))
    return {
        "typical_prompt": Repeats(new[typical].tolist(), relevance[typical].tolist()),
        "all_prompts": Repeats(new.mean(0).tolist(), relevance.mean(0).tolist()),
    }
