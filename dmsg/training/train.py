"""From a data directory to a finished checkpoint. Each stage saves its result, and is skipped on a resume."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import orjson
import torch
from filelock import FileLock, Timeout

from dmsg.errors import DataError, ModelError
from dmsg.inference.package.manifest import digest
from dmsg.inference.paper.freshness import slot_count
from dmsg.inference.runtime.cores import usable_cores
from dmsg.training import checkpoint
from dmsg.training.checkpoint import FORMAT, ITEMS, PRIOR, RUN, VECTORS, Run
from dmsg.training.corpus import Corpus, ItemTensors
from dmsg.training.data.directory import Dataset, Example, read_dataset
from dmsg.training.paper.item_vectors import fit_cooccurrence, fit_text
from dmsg.training.paper.loop import train_denoiser
from dmsg.training.paper.network import PRESETS
from dmsg.training.paper.prior import LESSONS, train_prior
from dmsg.training.recipe import MAX_LENGTH, Recipe
from dmsg.training.text import SentenceEncoder
from dmsg.training.trial import make_trial
from dmsg.training.tuning import tune
from dmsg_catalog.build import check_latents
from dmsg_catalog.space import Floats

MOST_HELD_OUT = 600  # slates that choose the weights and the settings
LEAST_SLATES = 10

log = logging.getLogger("dmsg")


def train(data: Path, folder: Path, recipe: Recipe) -> Run:
    dataset = read_dataset(data)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    splits = split_slates(dataset, recipe.seed)
    encoder = SentenceEncoder(recipe.encoder, device)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", blocking=False):
            run = _begin(folder, dataset, Recipe(**{**asdict(recipe), "encoder": encoder.name}))
            if run.settings is None:
                log.info("training on %s: %d slates, and %d held out", device, *map(len, splits))
                run = _finish(folder, run, dataset, splits, encoder, device)
    except Timeout:
        raise ModelError(
            f"another run is training into {folder}: wait for it, or name another --out"
        ) from None
    return run


def _finish(
    folder: Path,
    run: Run,
    dataset: Dataset,
    splits: Sequence[list[Example]],
    encoder: SentenceEncoder,
    device: torch.device,
) -> Run:
    recipe = run.recipe
    fitted, held_out = corpora(folder, recipe, dataset, splits, encoder)
    if not (folder / PRIOR).exists():
        torch.manual_seed(recipe.seed)
        prior = train_prior(fitted, LESSONS[recipe.items], recipe.steps, device)
        checkpoint.write_tensors(folder / PRIOR, prior.state_dict())
    figures = train_denoiser(folder, run, fitted, held_out, encoder, device)

    trial = make_trial(folder, run, dataset.items, fitted, held_out, encoder, device)
    settings = tune(trial, by_text=recipe.items == "text")
    figures = {name: round(value, 4) for name, value in {**figures, **trial.scores(settings.default)}.items()}
    run = Run(**{**dict(run), "settings": settings, "figures": figures})
    checkpoint.write_run(folder, run)
    return run


def corpora(
    folder: Path, recipe: Recipe, dataset: Dataset, splits: Sequence[list[Example]], encoder: SentenceEncoder
) -> list[Corpus]:
    """Each split as tensors. The text vectors and the item encoder are made once, and kept in the folder."""
    ids, texts = (dataset.items.table[column].to_pylist() for column in ("id", "text"))
    prompts = [[example.prompt for example in split] for split in splits]
    if not (folder / VECTORS).exists():
        embedded = encoder.vectors([*texts, *prompts[0], *prompts[1]], progress=True)
        checkpoint.write_tensors(folder / VECTORS, {"vectors": torch.from_numpy(embedded)})
    vectors: Floats = checkpoint.read_tensors(folder / VECTORS)["vectors"].numpy()
    of_items, *of_prompts = np.split(vectors, np.cumsum([len(texts), len(prompts[0])]))
    if not (folder / ITEMS).exists():
        log.info("fitting the item encoder by %s", recipe.items)
        by_text = recipe.items == "text"
        checkpoint.write_items(
            folder, fit_text(of_items) if by_text else fit_cooccurrence(ids, of_items, splits[0], recipe.seed)
        )
    item_encoder = checkpoint.read_items(folder)
    latent_dim = len(item_encoder.offset)
    check_latents(dataset.items.latents, latent_dim)
    keys = torch.from_numpy(item_encoder.keys(ids, of_items, dataset.items.latents))
    return [
        Corpus(*pair, ItemTensors(texts, keys, latent_dim)) for pair in zip(splits, of_prompts, strict=True)
    ]


def split_slates(dataset: Dataset, seed: int) -> tuple[list[Example], list[Example]]:
    """The slates to fit, and those held out: of the validation part, or else a tenth of the train part."""
    if len(dataset.train) < LEAST_SLATES:
        raise DataError(
            f"training needs {LEAST_SLATES} or more slates, and train.jsonl holds {len(dataset.train)}"
        )
    source = dataset.validation or dataset.train
    count = min(MOST_HELD_OUT, len(dataset.validation) or len(source) // 10)
    held = set(np.random.default_rng(seed).permutation(len(source))[:count].tolist())
    fitted = dataset.train if dataset.validation else [s for i, s in enumerate(source) if i not in held]
    return fitted, [slate for i, slate in enumerate(source) if i in held]


def _begin(folder: Path, dataset: Dataset, recipe: Recipe) -> Run:
    """The folder's run, if it is this one; a new run, if the folder is empty."""
    slates = [
        [(slate.prompt, slate.rows) for slate in split] for split in (dataset.train, dataset.validation)
    ]
    supplied = b"" if dataset.items.latents is None else dataset.items.latents.tobytes()
    data = digest(orjson.dumps([dataset.items.table.to_pydict(), slates]), supplied)
    if (folder / RUN).exists():
        run = checkpoint.read_run(folder)
        differences = [
            f"--{name} {was}" for name, was in asdict(run.recipe).items() if getattr(recipe, name) != was
        ]
        if differences := differences + ["other data"] * (run.data != data):
            raise ModelError(f"{folder} holds a run with {', '.join(differences)}: name another --out")
        log.info("%s holds this run, %s", folder, "finished" if run.settings else "which now resumes")
        return run
    if any(not path.name.startswith(".") and path.suffix != ".partial" for path in folder.iterdir()):
        raise ModelError(f"{folder} is not empty, and is not a checkpoint: name another --out")
    usual = int(np.percentile([len(slate.rows) for slate in dataset.train], 85))
    length = recipe.length or (usual if slot_count(min(usual, MAX_LENGTH)) < MAX_LENGTH else MAX_LENGTH)
    run = Run(format=FORMAT, recipe=recipe, architecture=PRESETS[recipe.preset], data=data, length=length)
    checkpoint.write_run(folder, run)
    return run
