"""From a data directory to a finished checkpoint. Each stage saves its result, and is skipped on a resume."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import orjson
import torch
from filelock import FileLock, Timeout

from dmsg.errors import DataError, ModelError
from dmsg.inference.package.manifest import digest
from dmsg.inference.paper.freshness import USUAL, slot_count
from dmsg.inference.runtime.cores import usable_cores
from dmsg.training.checkpoint import FORMAT, RUN, VECTORS, Run, read_run, write_run
from dmsg.training.corpus import Embedded
from dmsg.training.data.directory import Dataset, read_dataset
from dmsg.training.evaluation.metrics import item_kind
from dmsg.training.fast.stages import train_fast
from dmsg.training.paper.fitting import train_paper
from dmsg.training.paper.network import PAPER
from dmsg.training.recipe import MAX_LENGTH, Recipe
from dmsg.training.tensors import read_arrays, write_arrays
from dmsg.training.text import SentenceEncoder
from dmsg.training.text_axes import LATENT_DIM
from dmsg_catalog.build import check_latents
from dmsg_catalog.items.table import Items
from dmsg_catalog.store.files.folder import UNFINISHED

LEAST_SLATES = 10
LENGTH_PERCENTILE = 85  # of the training slates, that the default slate is long enough for
LEAST_LENGTH = 5  # of the default slate; people click on fewer items than they like to be shown

log = logging.getLogger("dmsg")


def train(data: Path, folder: Path, recipe: Recipe) -> Run:
    """Only the train part is read, so the others stay fit to judge the model."""
    dataset = read_dataset(data)
    if (count := len(dataset.train)) < LEAST_SLATES:
        raise DataError(f"training needs {LEAST_SLATES} or more slates, and train.jsonl holds {count}")
    if not any(slate.prompt or len(slate.rows) > 1 for slate in dataset.train):
        raise DataError("no slate in train.jsonl has a prompt or a second item, so there is nothing to learn")
    check_latents(dataset.items.latents, LATENT_DIM)
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    if Path(recipe.encoder).is_dir():
        recipe = replace(recipe, encoder=str(Path(recipe.encoder).resolve()))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", blocking=False):
            run = _resumed(folder, dataset, recipe)
            return run if run and run.settings else _finish(folder, run, dataset, recipe)
    except Timeout:
        raise ModelError(
            f"another run is training into {folder}: wait for it, or name another --out"
        ) from None


def _finish(folder: Path, run: Run | None, dataset: Dataset, recipe: Recipe) -> Run:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if run is None:
        encoder = SentenceEncoder(recipe.encoder, device)
        run = _new_run(dataset, recipe, encoder)
        write_run(folder, run)
    else:
        encoder = SentenceEncoder(recipe.encoder, device, run.revision, run.prefixes)
    log.info("training on %s: %d slates, with item vectors by %s", device, len(dataset.train), run.items)
    data = embedded(folder, dataset, encoder)
    if recipe.preset == "paper":
        train_paper(folder, run, data, dataset.train, encoder, device)
        run = run.model_copy(update={"settings": USUAL})
    else:
        tuning, figures = train_fast(folder, run, data, dataset, device)
        run = run.model_copy(update={"settings": tuning, "figures": figures})
    write_run(folder, run)
    return run


def embedded(folder: Path, dataset: Dataset, encoder: SentenceEncoder) -> Embedded:
    """The text vectors are made once, and kept in the folder."""
    ids, texts = (dataset.items.table[column].to_pylist() for column in ("id", "text"))
    prompts = sorted({slate.prompt for slate in dataset.train} - {""})
    if not (folder / VECTORS).exists():
        parts = [encoder.vectors(texts, of_items=True, progress=True)]
        parts += [encoder.vectors(prompts, progress=True)] if prompts else []
        write_arrays(folder / VECTORS, {"vectors": np.concatenate(parts)})
    of_items, of_prompts = np.split(read_arrays(folder / VECTORS)["vectors"], [len(texts)])
    by_prompt = {"": np.zeros_like(of_items[0]), **dict(zip(prompts, of_prompts, strict=True))}
    return Embedded(ids, texts, _categories(dataset.items), of_items, dataset.items.latents, by_prompt)


def _categories(items: Items) -> list[str]:
    name = items.schema and items.schema.roles.get("category")
    values = items.attributes[name].to_pylist() if name else [None] * len(items)
    return [str((value[0] if value and isinstance(value, list) else value) or "") for value in values]


def _digest(dataset: Dataset) -> str:
    slates = [(slate.prompt, slate.rows) for slate in dataset.train]
    supplied = b"" if dataset.items.latents is None else dataset.items.latents.tobytes()
    return digest(orjson.dumps([dataset.items.table.to_pydict(), slates]), supplied)


def _resumed(folder: Path, dataset: Dataset, recipe: Recipe) -> Run | None:
    """The folder's run, if it is this one; None, if the folder is empty."""
    if not (folder / RUN).exists():
        if any(not path.name.startswith(".") and path.suffix != UNFINISHED for path in folder.iterdir()):
            raise ModelError(f"{folder} is not empty, and is not a checkpoint: name another --out")
        return None
    run = read_run(folder)
    if run.format != FORMAT:
        raise ModelError(
            f"{folder} holds a run of an earlier release: `dmsg export` it, or name another --out"
        )
    differences = [
        f"--{name} {was}" if was is not None else f"the default --{name}"
        for name, was in asdict(run.recipe).items()
        if getattr(recipe, name) != was
    ]
    if run.data != _digest(dataset):
        differences.append("other data")
    if differences:
        raise ModelError(f"{folder} holds a run with {', '.join(differences)}: name another --out")
    log.info("%s holds this run, %s", folder, "finished" if run.settings else "which now resumes")
    return run


def _usual_length(dataset: Dataset) -> int:
    """A length that would be sampled with MAX_LENGTH slots anyway is rounded up to that."""
    lengths = [len(slate.rows) for slate in dataset.train]
    usual = max(LEAST_LENGTH, int(np.percentile(lengths, LENGTH_PERCENTILE)))
    return usual if slot_count(min(usual, MAX_LENGTH)) < MAX_LENGTH else MAX_LENGTH


def _new_run(dataset: Dataset, recipe: Recipe, encoder: SentenceEncoder) -> Run:
    return Run(
        format=FORMAT,
        recipe=recipe,
        chosen_items=item_kind(dataset) if recipe.items == "auto" else None,
        revision=encoder.revision,
        prefixes=encoder.prefixes,
        architecture=PAPER if recipe.preset == "paper" else None,
        data=_digest(dataset),
        length=recipe.length or _usual_length(dataset),
    )
