import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import click

from dmsg.starter import SAMPLE_CATALOG, STARTER_MODEL
from loadtest.resilience import crowding, models, overload, soak, swaps
from loadtest.resilience.rig import Finding

OTHER_MODEL = Path(__file__).parents[2] / "tests" / "released" / "0.1" / "model"
SECONDS = click.FloatRange(1, 3600)
rate_option = click.option("--rate", default=100, type=click.IntRange(1, 5000), help="Requests a second.")


def report(findings: Iterable[Finding]) -> None:
    """Print each finding as it comes, and exit with 1 if any missed its target."""
    failed = False
    for finding in findings:
        click.echo(finding)
        failed |= finding.met is False
    sys.exit(failed)


@click.group(context_settings={"show_default": True})
def main() -> None:
    """Start `dmsg serve` on loopback, put it under stress, and judge what happens."""


@main.command("swaps")
@click.option("--swaps", "count", default=100, type=click.IntRange(5), help="Every fifth is a bad version.")
@click.option("--large", default=1_000_000, type=click.IntRange(1), help="Items in the large version.")
@click.option("--activations", default=15, type=click.IntRange(1), help="Of the large version.")
@click.option("--store", type=Path, help="A scratch store that keeps the large version for the next run.")
@rate_option
def swaps_command(count: int, large: int, activations: int, store: Path | None, rate: int) -> None:
    """Good and bad swaps under steady load, then the activation of a large version."""
    report(chain(swaps.many(count, rate), swaps.large(large, activations, rate, store)))


@main.command("models")
@click.option("--swaps", "count", default=50, type=click.IntRange(5, 1000), help="Every fifth is damaged.")
@click.option("--model", default=OTHER_MODEL, type=Path, help="A package to take turns with the starter.")
@click.option("--catalog", default=SAMPLE_CATALOG, type=Path)
@rate_option
def models_command(count: int, model: Path, catalog: Path, rate: int) -> None:
    """Good and bad model swaps under steady load, with edits."""
    report(models.run(count, rate, [STARTER_MODEL, model], catalog))


@main.command("overload")
@click.option("--seconds", default=60.0, type=SECONDS)
@click.option(
    "--times", default=5.0, type=click.FloatRange(1, 20), help="The load, over the measured capacity."
)
def overload_command(seconds: float, times: float) -> None:
    """Several times the capacity, then recovery."""
    report(overload.run(seconds, times))


@main.command("crowding")
@click.option("--seconds", default=10.0, type=SECONDS, help="For each kind of costly request.")
def crowding_command(seconds: float) -> None:
    """Default requests beside eight clients' costly ones."""
    report(crowding.run(seconds))


@main.command("soak")
@click.option("--seconds", default=600.0, type=SECONDS)
@rate_option
def soak_command(seconds: float, rate: int) -> None:
    """Steady mixed load with swaps and edits, watching memory."""
    report(soak.run(seconds, rate))


main()
