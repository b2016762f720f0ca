"""What the denoiser's learned part is worth: `python -m loadtest.ablation DATA_DIR CHECKPOINT_DIR`."""

import copy
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.request import DEFAULT_FRESHNESS
from dmsg.training.checkpoint import FastCheckpoint, read_checkpoint
from dmsg.training.data.directory import read_dataset
from dmsg.training.evaluation.metrics import judge_vectors
from dmsg.training.evaluation.plan import MAX_DEFAULT_SIZE
from dmsg.training.evaluation.task import Task
from dmsg.training.evaluation.together import lift
from dmsg.training.fast.choosing import hottest
from dmsg.training.fast.fitting import Fitted
from dmsg.training.fast.trial import Trial, halved, whole
from dmsg.training.text import SentenceEncoder
from dmsg.training.train import embedded
from dmsg_catalog.build import catalog_from_keys

COLUMNS = ("f1", "bert_score", "freshness", "twins", "lift", "completion")

folder = click.Path(exists=True, file_okay=False, path_type=Path)


def without_learned_part(fitted: Fitted, tuning: Tuning) -> tuple[Fitted, Tuning]:
    """No slot then knows of another. What is left is the prompt's logits, the likelihood, and the spread."""
    network = copy.deepcopy(fitted.network)
    network.slots.weight.zero_()
    return replace(fitted, network=network), replace(tuning, apart=0, partners=0)


@click.command()
@click.argument("data_dir", type=folder)
@click.argument("checkpoint_dir", type=folder)
@click.option("--size", type=click.IntRange(2, 100), help="Of a slate.  [default: the model's, up to 10]")
def main(data_dir: Path, checkpoint_dir: Path, size: int | None) -> None:
    """Score the validation part with and without the denoiser's learned part, at equal freshness."""
    dataset, checkpoint = read_dataset(data_dir), read_checkpoint(checkpoint_dir)
    if not isinstance(checkpoint, FastCheckpoint) or not whole(dataset.validation):
        raise click.UsageError(
            "this needs a checkpoint of the default model, and validation slates with prompts"
        )
    run, held_out = checkpoint.run, dataset.validation
    size = size or int(np.clip(run.length, 2, MAX_DEFAULT_SIZE))
    encoder = SentenceEncoder(run.recipe.encoder, revision=run.revision, prefixes=run.prefixes)
    data, prompts = (
        embedded(checkpoint_dir, dataset, encoder),
        [slate.prompt for slate in held_out if slate.prompt],
    )
    data.prompts.update(zip(prompts, encoder.vectors(prompts), strict=True))
    keys = checkpoint.items.keys(data.ids, data.vectors, data.supplied)
    catalog = catalog_from_keys(dataset.items, keys, "ablation", checkpoint.network.latent_dim)
    judge = judge_vectors(run.items, data.vectors, dataset.train)
    task = Task(dataset, [], [], size, data.vectors, judge, encoder.vectors)

    def score(fitted: Fitted, tuning: Tuning, freshness: float | None = None) -> dict[str, float]:
        prompted, completing = (
            Trial(fitted, data, catalog, judge, f(held_out), size) for f in (whole, halved)
        )
        if freshness is not None:
            tuning = hottest(prompted, tuning, lambda scores: scores["freshness"] <= freshness)
        return {
            **prompted.scores(tuning, DEFAULT_FRESHNESS),
            "lift": float(np.nanmean(lift(task, prompted.draws(tuning, DEFAULT_FRESHNESS)))),
            "completion": completing.scores(tuning, DEFAULT_FRESHNESS)["recall"],
        }

    fitted = Fitted(checkpoint.network, checkpoint.items, checkpoint.memory)
    rows = {"Default": (default := score(fitted, checkpoint.settings))}
    rows["Without the learned part"] = score(
        *without_learned_part(fitted, checkpoint.settings), default["freshness"]
    )
    click.echo(f"| | {' | '.join(COLUMNS)} |\n|---{'|---' * len(COLUMNS)}|")
    for name, scores in rows.items():
        click.echo(f"| {name} | {' | '.join(f'{scores[column]:.3f}' for column in COLUMNS)} |")


if __name__ == "__main__":
    main()
