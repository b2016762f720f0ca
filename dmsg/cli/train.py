"""`dmsg train`."""

import os
from pathlib import Path
from typing import Any

import click

from dmsg.cli.options import report_progress
from dmsg.training.recipe import MAX_LENGTH, Recipe


@click.command("train")
@click.argument("data_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The checkpoint folder."
)
@click.option(
    "--preset",
    type=click.Choice(["fast", "paper"]),
    default=Recipe.preset,
    help="fast: DDIM over a shortlist of the catalog. paper: the paper's network.",
)
@click.option(
    "--items",
    type=click.Choice(["auto", "text", "cooccurrence"]),
    default=Recipe.items,
    help="Where item vectors come from. auto is cooccurrence if items recur in the slates, and else text.",
)
@click.option("--encoder", default=Recipe.encoder, help="A sentence-transformers model, by name or folder.")
@click.option("--steps", type=click.IntRange(1), help="Optimiser steps.  [default: from the data]")
@click.option(
    "--length", type=click.IntRange(1, MAX_LENGTH), help="The default slate size.  [default: from the data]"
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=Recipe.seed)
def command(data_dir: Path, out: Path, **recipe: Any) -> None:
    """Train a model on a data directory. Run the same command again to resume it.

    \b
    Examples:
      dmsg train data/bundles --out runs/bundles
      dmsg train data/orders --out runs/orders
    """
    # Read when torch loads. Threads that spin while they wait are ten times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from dmsg.training.train import train

    report_progress()
    figures = train(data_dir, out, Recipe(**recipe)).figures
    if "freshness" in figures:
        click.echo(
            f"Held out: F1 {figures['f1']:.3f} and bert_score {figures['bert_score']:.3f} "
            f"at freshness {figures['freshness']:.2f}."
        )
    click.echo(f"Next: dmsg export {out} --out MODEL_DIR")
