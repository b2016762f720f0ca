"""`dmsg evaluate`: score a model on held-out slates, beside search and the paper's baselines."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click
import orjson

from dmsg.cli.options import model_options, progress_bars
from dmsg.inference.package.manifest import ItemKind, Precision
from dmsg.inference.request import MAX_SIZE, MAX_STEPS
from dmsg.training.evaluation.plan import MAX_DEFAULT_SIZE, TRAINED, Plan, Split

DEFAULT = Plan()


def _list_of(each: Callable[[str], Any]) -> dict[str, Any]:
    """The settings of an option that takes values with commas between them, or `none`."""

    def parse(text: str) -> tuple[Any, ...]:
        return () if text == "none" else tuple(dict.fromkeys(each(part.strip()) for part in text.split(",")))

    return {"type": parse, "metavar": "LIST"}


def _share(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:  # click's FloatRange lets NaN through
        raise ValueError(f"{text} is not between 0 and 1")
    return value


@click.command("evaluate")
@click.argument("data_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
@model_options
@click.option(
    "--precision", type=click.Choice(get_args(Precision)), help="Default: the device's usual graph."
)
@click.option(
    "--split", type=click.Choice(get_args(Split)), default=DEFAULT.split, help="The slates to score."
)
@click.option(
    "--size",
    type=click.IntRange(2, MAX_SIZE),
    help=f"Items in a slate. Default: the model's length, up to {MAX_DEFAULT_SIZE}.",
)
@click.option(
    "--judge",
    type=click.Choice(get_args(ItemKind)),
    help="What makes two items similar. Default: cooccurrence if items recur in the slates, or text.",
)
@click.option(
    "--judge-encoder",
    metavar="NAME",
    help="A sentence-transformers model for the judge and the baselines. Default: the model's int8 encoder.",
)
@click.option(
    "--max-prompts",
    type=click.IntRange(min=1),
    default=DEFAULT.max_prompts,
    help="Score a fixed sample of this many slates when there are more.",
)
@click.option(
    "--baselines",
    **_list_of(click.Choice(DEFAULT.baselines)),
    default=", ".join(DEFAULT.baselines),
    help="The systems to compare with, or `none`.",
)
@click.option(
    "--freshness",
    **_list_of(_share),
    default=",".join(map(str, DEFAULT.freshness)),
    help="Freshness settings to score besides the default, or `none`.",
)
@click.option("--orders", is_flag=True, help="Add a table of the three orders.")
@click.option(
    "--steps",
    **_list_of(click.IntRange(1, MAX_STEPS)),
    default="none",
    help="Add a table of these step counts.",
)
@click.option("--quick", is_flag=True, help="Leave out the trained baselines and the freshness sweep.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="The folder for evaluation.json and three plots. Default: a new one under evaluations/.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, and write files only if --out is given.")
def command(
    data_dir: Path,
    model: str | None,
    device: str,
    encoder: Path | None,
    precision: Precision | None,
    quick: bool,
    out: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Score a model on held-out slates, and say whether it beats search.

    \b
    Examples:
      dmsg evaluate data/bundles --quick
      dmsg evaluate my-slates --model my-model --out report
      dmsg evaluate data/bundles --baselines none --orders --steps 1,5,10,50
    """
    from rich.console import Console

    from dmsg.api import open_model
    from dmsg.training.evaluation.plots import save_plots
    from dmsg.training.evaluation.run import evaluate
    from dmsg.training.evaluation.tables import print_report

    plan = Plan(**choices)
    if quick:
        plan = replace(plan, baselines=tuple(b for b in plan.baselines if b not in TRAINED), freshness=())
    loaded = open_model(model, device=device, encoder=encoder, precision=precision)
    with progress_bars() as progress:
        report = evaluate(data_dir, loaded, plan, progress)

    document = orjson.dumps(report, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    if as_json:
        click.echo(document, nl=False)
    else:
        print_report(report, Console())
        out = out or Path("evaluations", time.strftime("%Y-%m-%d-%H%M%S"))
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "evaluation.json").write_bytes(document)
        save_plots(report, out)
        click.echo(f"Wrote evaluation.json and three plots to {out}", err=True)
