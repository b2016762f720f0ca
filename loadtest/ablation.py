"""What each part of a model is worth: `python -m loadtest.ablation DATA_DIR CHECKPOINT_DIR MODEL_DIR`."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import torch

from dmsg.inference.generator import generate_all
from dmsg.inference.model import Model, load_model
from dmsg.inference.paper.freshness import Steering
from dmsg.inference.request import SlateRequest
from dmsg.training.checkpoint import read_checkpoint, read_items
from dmsg.training.data.directory import Example, read_dataset
from dmsg.training.evaluation.metrics import score_draws
from dmsg.training.text import SentenceEncoder
from dmsg.training.train import corpora, split_slates
from dmsg.training.trial import Scores, Trial, make_trial
from dmsg.training.tuning import at_target
from dmsg_catalog.build import catalog_from_keys

COLUMNS = ("bert_score", "hit_precision", "category_sim", "sameness", "freshness")
NEW_SHARE = 0.2

Row = tuple[str, Scores]


def without_each_part(trial: Trial, tuned: Steering) -> Iterator[Row]:
    """Each variant's latents are weighted anew, to bring it to the same freshness."""
    certain, silent = copy.deepcopy(trial.prior), copy.deepcopy(trial.network)
    certain.familiar.fill_(-1)
    certain.strange.fill_(-2)
    for weight in silent.leave.parameters():
        weight.zero_()  # v is 0, so a latent is its starting noise
    trusting = replace(trial, prior=certain)
    bare = replace(tuned, noise=1, prior=0, centre=0, text=0, popularity=0, spread=0)
    yield "Latents alone, as in the paper", trusting.scores(bare)
    for name, variant, setting in (
        ("Latents and the prompt's text", trusting, replace(bare, text=1)),
        ("Default", trial, tuned),
        ("No prior; the prompt's text in its place", trial, replace(tuned, prior=0, text=tuned.text + 1)),
        ("No predicted centre", trial, replace(tuned, centre=0)),
        ("No doubt", trusting, tuned),
        ("No penalty for resemblance", trial, replace(tuned, spread=0)),
        ("Starting noise of scale 1", trial, replace(tuned, noise=1)),
        ("Noise in place of the denoiser", replace(trial, network=silent), tuned),
    ):
        yield name, variant.scores(at_target(variant, setting))


def with_and_without_include(trial: Trial, model: Model) -> Iterator[Row]:
    """Half of a held-out slate is included, or else excluded. Free slots are scored on the other half."""
    slates = [slate for slate in trial.held_out.examples if len(slate.rows) > 1]
    known = [slate.rows[: min(len(slate.rows) // 2, trial.size)] for slate in slates]
    rest = [Example(slate.prompt, slate.rows[len(rows) :]) for slate, rows in zip(slates, known, strict=True)]
    for field in ("exclude", "include"):
        requests = []
        for seed, (slate, rows) in enumerate(zip(slates, known, strict=True)):
            ids = [id for id, _, _ in trial.catalog.records(rows)]
            fields = {field: ids, "size": trial.size + len(ids) * (field == "include"), "order": "model"}
            requests.append(SlateRequest.model_validate({"prompt": slate.prompt, "seed": seed, **fields}))
        made = [
            [item.id for item in slate.items[-trial.size :]]
            for slate in generate_all(model, trial.catalog, requests)
        ]
        draws = np.array([[trial.catalog.rows(ids)] for ids in made])
        yield (
            f"The rest of a slate, with half of it in `{field}`",
            score_draws(trial.judge, draws, rest, trial.categories),
        )


@click.command(help=__doc__)
@click.argument("folders", nargs=3, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folders: tuple[Path, Path, Path]) -> None:
    data, folder, package = folders
    dataset, checkpoint = read_dataset(data), read_checkpoint(folder)
    run, tuned = checkpoint.run, checkpoint.settings.default
    encoder = SentenceEncoder(run.recipe.encoder)
    fitted, held_out = corpora(folder, run.recipe, dataset, split_slates(dataset, run.recipe.seed), encoder)
    trial = make_trial(folder, run, dataset.items, fitted, held_out, encoder, torch.device("cpu"))
    rows = [*without_each_part(trial, tuned), *with_and_without_include(trial, load_model(package))]

    if run.recipe.items == "cooccurrence":
        keys, dim = fitted.items.keys.numpy(), fitted.items.latent_dim
        new = np.random.default_rng(0).random(len(keys)) < NEW_SHARE
        for name, latents in (
            ("a supplied vector", keys[new, :dim]),
            ("a vector estimated from the name", None),
        ):
            changed = keys.copy()
            changed[new] = read_items(folder).keys([""] * new.sum(), keys[new, dim:-1], latents)
            catalog = catalog_from_keys(dataset.items, changed, "trial", dim)
            cosine = (changed[new, :dim] * keys[new, :dim]).sum(1).mean()
            rows.append(
                (
                    f"A fifth of the items new, with {name} (cosine {cosine:.2f})",
                    replace(trial, catalog=catalog).scores(tuned),
                )
            )

    columns = [column for column in COLUMNS if column in rows[0][1]]
    click.echo(f"| Variant | {' | '.join(columns)} |\n|{'---|' * (1 + len(columns))}")
    for name, scores in rows:
        click.echo(f"| {name} | {' | '.join(f'{scores[column]:.3f}' for column in columns)} |")


if __name__ == "__main__":
    main()
