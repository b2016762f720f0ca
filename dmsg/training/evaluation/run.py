"""One evaluation, from a data directory and a model to a report."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
from tqdm import tqdm

from dmsg.inference.model import Model
from dmsg.inference.request import Order
from dmsg.training.data.directory import ITEMS, read_columns, read_dataset
from dmsg.training.evaluation.baselines import BASELINES
from dmsg.training.evaluation.drawing import draw_slates
from dmsg.training.evaluation.metrics import item_kind
from dmsg.training.evaluation.plan import MAX_DEFAULT_SIZE, PROMPT_ONLY, SEARCHES, Plan
from dmsg.training.evaluation.ranking import pool_for, shuffled_slates, top_slates
from dmsg.training.evaluation.report import (
    DMSG,
    HELD_OUT,
    Figures,
    Report,
    measure,
    measure_exposure,
    measure_held_out,
    measure_repeats,
)
from dmsg.training.evaluation.task import DRAWS, Task, check_split, make_tasks
from dmsg.training.evaluation.together import completion
from dmsg.training.evaluation.verdict import decide
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.space import Floats, Progress, Rows, silent
from dmsg_catalog.store.cache import open_file

SHUFFLE_POOL = 4  # slates' worth of items that a "shuffled" row draws from
CURVE_FRESHNESS = np.linspace(1 / DRAWS, 0.9, 8)


def evaluate(data_dir: Path, model: Model, plan: Plan, progress: Progress = silent) -> Report:
    task, halved, catalog = _prepare(data_dir, model, plan, progress)

    def run_dmsg(**fields: Any) -> tuple[Rows, Figures]:
        draws = draw_slates(model, catalog, task, **fields)
        if halved is None:
            return draws, measure(task, draws)
        completing = draws if halved is task else draw_slates(model, catalog, halved, 1, **fields)
        return draws, measure(task, draws, completion(halved, completing))

    def vary(field: str, values: Iterable[Any]) -> dict[str, Figures]:
        return {str(value).removesuffix(".0"): run_dmsg(**{field: value})[1] for value in values}

    ours, our_figures = run_dmsg()
    names = [name for name in plan.baselines if halved is not task or name not in PROMPT_ONLY]
    rankings, systems, shuffled = {}, {}, {}
    for name in tqdm(names, "Baselines", disable=None, leave=False):
        rankings[name], systems[name], varied = _run_baseline(name, task, halved)
        if name in SEARCHES:
            shuffled[f"{name}, shuffled"] = varied
    searches = {name: ranking for name, ranking in rankings.items() if name in SEARCHES}
    fixed = {name: top_slates(ranking, task.size) for name, ranking in rankings.items()}
    held_out = np.concatenate([example.rows for example in task.held_out])
    return Report(
        setup={
            "model": model.version,
            "precision": model.precision,
            "default_freshness": model.freshness,
            "split": plan.split,
            "asked_with": "halves of slates" if halved is task else "prompts",
            "judge": plan.judge or item_kind(task.dataset),
            "judge_encoder": plan.judge_encoder or f"{model.manifest.encoder.name} (int8)",
            "items": len(task.judge),
            "prompts": len(task.held_out),
            "draws": DRAWS,
            "size": task.size,
        },
        verdict=decide(task, ours, searches) if searches else None,
        systems={**systems, **shuffled, DMSG: our_figures},
        held_out=measure_held_out(task),
        freshness_sweep=vary("freshness", plan.freshness),
        orders=vary("order", get_args(Order) if plan.orders else ()),
        steps=vary("steps", plan.steps),
        search_curves={name: _curve(task, ranking) for name, ranking in searches.items()},
        exposure={
            name: measure_exposure(task, rows)
            for name, rows in {**fixed, DMSG: ours, HELD_OUT: held_out}.items()
        },
        repeats=measure_repeats(task, ours),
    )


def _run_baseline(name: str, task: Task, halved: Task | None) -> tuple[Rows, Figures, Figures]:
    """Its ranking, and the figures of its best slates and of its shuffled ones."""
    ranking = BASELINES[name](task)
    completing = None
    if halved and name not in PROMPT_ONLY:
        completing = ranking if halved is task else BASELINES[name](halved)

    def figures(pick: Callable[[Rows], Rows]) -> Figures:
        completed = completion(halved, pick(completing)) if halved and completing is not None else None
        return measure(task, pick(ranking), completed)

    pool = SHUFFLE_POOL * task.size
    shuffle = partial(shuffled_slates, size=task.size, pool=pool)
    return ranking, figures(partial(top_slates, size=task.size)), figures(shuffle)


def _prepare(
    data_dir: Path, model: Model, plan: Plan, progress: Progress
) -> tuple[Task, Task | None, Catalog]:
    dataset = read_dataset(data_dir)
    size = plan.size or min(model.length, MAX_DEFAULT_SIZE)
    check_split(dataset, plan.split, size)
    embed_texts = _float_encoder(plan.judge_encoder) if plan.judge_encoder else model.embed_texts
    catalog = open_file(data_dir / ITEMS, model.space, read_columns(data_dir), progress)
    if plan.judge_encoder:
        item_vectors = embed_texts(dataset.items.table["text"].to_pylist())
    else:  # the catalog's keys hold them already
        keys = catalog.keys(catalog.rows(dataset.items.table["id"].to_pylist()))
        item_vectors = keys[:, model.space.layout.text]
    task, halved = make_tasks(
        dataset,
        item_vectors,
        embed_texts,
        split=plan.split,
        size=size,
        judge=plan.judge or item_kind(dataset),
        max_prompts=plan.max_prompts,
    )
    return task, halved, catalog


def _float_encoder(name: str) -> Callable[[Sequence[str]], Floats]:
    from dmsg.training.text import SentenceEncoder  # loads torch

    return partial(SentenceEncoder(name).vectors, progress=sys.stderr.isatty())


def _curve(task: Task, ranking: Rows) -> list[Figures]:
    pools = [pool_for(freshness, task.size, ranking.shape[1]) for freshness in CURVE_FRESHNESS]
    return [measure(task, shuffled_slates(ranking, task.size, pool)) for pool in pools]
