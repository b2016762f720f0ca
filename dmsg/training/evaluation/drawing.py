"""DMSG's slates for the held-out prompts, from the generator that serves requests."""

from typing import Any

import numpy as np
from tqdm import tqdm

from dmsg.inference.generator import generate_all
from dmsg.inference.model import Model
from dmsg.inference.request import SlateRequest
from dmsg.training.evaluation.task import DRAWS, Task
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.space import Rows


def draw_slates(model: Model, catalog: Catalog, task: Task, count: int = DRAWS, **fields: Any) -> Rows:
    """(prompts, count, size), with -1 in the slots that a short slate leaves. `fields` go in each request."""
    ids = task.dataset.items.table["id"].to_pylist()
    asked = [
        {"context": [ids[row] for row in context], **({"prompt": example.prompt} if example.prompt else {})}
        for example, context in zip(task.held_out, task.contexts, strict=True)
    ]
    requests = [
        SlateRequest.model_validate({**request, "size": task.size, "seed": number * DRAWS + draw, **fields})
        for number, request in enumerate(asked)
        for draw in range(count)
    ]
    draws = np.full((len(requests), task.size), -1)

    label = " ".join(["Drawing slates", *(f"({name} {value})" for name, value in fields.items())])
    slates = generate_all(model, catalog, requests)
    for number, slate in enumerate(
        tqdm(slates, label, len(requests), leave=False, disable=None, unit=" slates")
    ):
        draws[number, : len(slate.items)] = [task.row_of[item.id] for item in slate.items]
    return draws.reshape(len(task.held_out), count, task.size)
