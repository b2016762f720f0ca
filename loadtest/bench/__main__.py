import logging
import sys
from pathlib import Path

import click

from dmsg.errors import DmsgError
from loadtest.bench.report import Report

PARTS = ("runtimes", "servers", "features")
CHECKPOINT = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--paper", type=CHECKPOINT, help="A `paper` checkpoint.  [default: one made for the purpose]")
@click.option("--fast", type=CHECKPOINT, help="A `fast` checkpoint.  [default: likewise]")
@click.option("--quick", is_flag=True, help="Few samples and small catalogs: a trial, not a measurement.")
@click.option("--out", default="reports", type=click.Path(file_okay=False, path_type=Path))
def main(parts: tuple[str, ...], paper: Path | None, fast: Path | None, quick: bool, out: Path) -> None:
    """Run the named benchmarks, or all. Exits with 1 if a ratio misses its target."""
    log = logging.getLogger("dmsg.bench")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    out.mkdir(parents=True, exist_ok=True)
    missed = False
    for part in parts or PARTS:
        try:
            report = measure(part, paper, fast, quick, out)
        except DmsgError as error:
            raise click.ClickException(str(error)) from error
        click.echo(report.save(out / part))
        missed |= any(ratio.missed for ratio in report.ratios)
    sys.exit(missed)


def measure(part: str, paper: Path | None, fast: Path | None, quick: bool, out: Path) -> Report:
    if part == "features":
        from loadtest.bench import features

        return features.run(0.1, items=1_000) if quick else features.run(1.5)

    from loadtest.bench import runtimes, servers
    from loadtest.bench.weights import weights

    if part == "runtimes":
        return runtimes.run(weights("paper", paper), rounds=1 if quick else 7)
    return servers.run(
        weights("fast", fast), weights("paper", paper), 0.5 if quick else 5, out / "latency.png"
    )


main()
