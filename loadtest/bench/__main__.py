import logging
import sys
from dataclasses import dataclass
from pathlib import Path

import click

from dmsg.errors import DmsgError
from loadtest.bench.report import Report

USUAL = ("samplers", "servers", "request", "features")
LARGE = ("scale", "builds")
CHECKPOINT = click.Path(exists=True, file_okay=False, path_type=Path)
COUNT = click.IntRange(300, 10_000_000)


@dataclass(frozen=True)
class Options:
    paper: Path | None
    items: tuple[int, ...]
    large: int
    quick: bool
    out: Path


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(USUAL + LARGE))
@click.option("--paper", type=CHECKPOINT, help="A `paper` checkpoint.  [default: one made for the purpose]")
@click.option("--items", type=COUNT, multiple=True, default=(300, 12_000), help="Sizes for `features`.")
@click.option("--large", type=COUNT, default=2_800_000, help="The size for `scale`.")
@click.option("--quick", is_flag=True, help="Few samples and small builds: a trial, not a measurement.")
@click.option("--out", default="reports", type=click.Path(file_okay=False, path_type=Path))
def main(parts: tuple[str, ...], **given: object) -> None:
    """Run the named parts, or all but `scale` and `builds`. Exits with 1 if a ratio misses its target."""
    options = Options(**given)  # type: ignore[arg-type]
    log = logging.getLogger("dmsg.bench")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    options.out.mkdir(parents=True, exist_ok=True)
    missed = False
    for part in parts or USUAL:
        try:
            report = measure(part, options)
        except DmsgError as error:
            raise click.ClickException(str(error)) from error
        click.echo(report.save(options.out / part))
        missed |= any(ratio.missed for ratio in report.ratios)
    sys.exit(missed)


def measure(part: str, options: Options) -> Report:
    from loadtest.bench import features, request, scale

    quick = options.quick
    if part == "samplers":  # PyTorch and OpenVINO are slow to import
        from loadtest.bench.samplers import race, weights

        return race.run(weights.weights(options.paper), rounds=1 if quick else 5)
    if part == "servers":
        from loadtest.bench.servers import sweep

        return sweep.run(0.3 if quick else 2, options.out / "latency.png")
    if part == "request":
        return request.run(2 if quick else 8)
    if part == "features":
        return features.run(0.1 if quick else 0.5, options.items, built=300 if quick else 12_000)
    if part == "scale":
        return scale.run(options.large, 2 if quick else 15)
    return scale.builds((35_000, 70_000) if quick else (100_000, 1_000_000))


if __name__ == "__main__":
    main()
