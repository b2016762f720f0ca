"""What an evaluation finds. The tables, the plots and the JSON file are all views of one Report."""

from dataclasses import dataclass, field

import numpy as np

from dmsg.training.evaluation.metrics import coverage, first_seen, freshness, score_slates
from dmsg.training.evaluation.task import Task
from dmsg.training.evaluation.together import Values, f1, lift, twins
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
    held_out: Figures  # the twins and lift of the real slates, cut to the same size
    freshness_sweep: dict[str, Figures]  # DMSG, by the value of one request field
    orders: dict[str, Figures]
    steps: dict[str, Figures]
    search_curves: dict[str, list[Figures]]  # each search, shuffled from ever larger pools
    exposure: dict[str, Exposure]
    repeats: dict[str, Repeats]
    format: int = field(default=FORMAT, init=False)


def measure(task: Task, draws: Rows, completed: Values | None = None) -> Figures:
    """`completed` is the same system's `completion`, if it has one."""
    filled = draws >= 0
    figures = _averaged(
        **score_slates(task.judge, draws, task.held_out, task.dataset.categories),
        f1=f1(task, draws),
        twins=twins(task, draws),
        lift=lift(task, draws),
        **({} if completed is None else {"completion": completed}),
        filled=filled.mean(2),
        freshness=freshness(draws)[:, None],
        item_popularity=np.where(filled, task.popularity[draws], np.nan).reshape(len(draws), -1),
    )
    return Figures({**figures.mean, "coverage": coverage(draws, len(task.judge))}, figures.spread)


def measure_held_out(task: Task) -> Figures:
    rng = np.random.default_rng(0)
    draws = np.full((len(task.held_out), 1, task.size), -1)
    for slate, example, context in zip(draws[:, 0], task.held_out, task.contexts, strict=True):
        rows = rng.permutation([*context, *example.rows])[: task.size]
        slate[: len(rows)] = rows
    return _averaged(twins=twins(task, draws), lift=lift(task, draws))


def _averaged(**scores: Values) -> Figures:
    """Each score is (prompts, draws), with NaN where a slate is too short to have it."""
    by_prompt = {name: np.ma.masked_invalid(each).mean(1).compressed() for name, each in scores.items()}
    known = {name: each for name, each in by_prompt.items() if len(each)}
    return Figures(
        {name: float(each.mean()) for name, each in known.items()},
        {name: float(each.std()) for name, each in known.items()},
    )


def measure_exposure(task: Task, rows: Rows) -> Exposure:
    levels, slots = np.unique(task.popularity[rows[rows >= 0]], return_counts=True)
    return Exposure(levels.tolist(), (slots.cumsum() / max(1, int(slots.sum()))).tolist())


def measure_repeats(task: Task, draws: Rows) -> dict[str, Repeats]:
    new = first_seen(draws).astype(float)
    relevance = score_slates(task.judge, draws, task.held_out, None)["bert_score"]
    fresh = freshness(draws)
    typical = np.argmin(np.abs(fresh - fresh.mean()) + np.abs(relevance.mean(1) - relevance.mean()))
    return {
        "typical_prompt": Repeats(new[typical].tolist(), relevance[typical].tolist()),
        "all_prompts": Repeats(new.mean(0).tolist(), relevance.mean(0).tolist()),
    }
