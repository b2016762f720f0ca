"""DMSG's slates for the held-out prompts, from the generator that serves requests."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from inference.generator import generate
from inference.model import Model
from tqdm import tqdm

from catalog.catalog import Catalog
from catalog.space import Rows
from inference.request import SlateRequest
from training.evaluation.task import DRAWS, Task


def draw_slates(model: Model, catalog: Catalog, task: Task, **fields: Any) -> Rows:
    """(prompts, DRAWS, size), with -1 in the slots that a short slate leaves. `fields` go in each request."""
    requests = [
        SlateRequest(prompt=example.prompt, size=task.size, seed=number * DRAWS + draw, **fields)
        for number, example in enumerate(task.held_out)
        for draw in range(DRAWS)
    ]
    draws = np.full((len(requests), task.size), -1)

    def fill(start: int) -> int:
        slates = generate(model, catalog, requests[start : start + model.max_batch])
        for number, slate in enumerate(slates, start):
            if isinstance(slate, Exception):
                raise slate
            draws[number, : len(slate.items)] = [task.row_of[item.id] for item in slate.items]
        return len(slates)

    label = " ".join(["Drawing slates", *(f"({name} {value})" for name, value in fields.items())])
    with (
        tqdm(desc=label, total=len(requests), unit=" slates", disable=None, leave=False) as progress,
        ThreadPoolExecutor(model.samplers) as samplers,
    ):
        for done in samplers.map(fill, range(0, len(requests), model.max_batch)):
            progress.update(done)
    return draws.reshape(len(task.held_out), DRAWS, task.size)
