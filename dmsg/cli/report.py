"""`dmsg report`: what a service's event log says about each arm."""

from datetime import datetime
from pathlib import Path

import click
import orjson

from dmsg.cli.options import json_option

DEFAULT_PLOT = Path("dmsg-report.png")
PLOT_SUFFIXES = (".png", ".svg", ".pdf")

since_option = click.option(
    "--since",
    type=click.DateTime(),
    metavar="DATE",
    help="Leave out what was logged before this time, in UTC.",
)


@click.command("report")
@click.argument("events")
@since_option
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help=f"Where the plot goes.  [default: {DEFAULT_PLOT}; none with --json]",
)
@json_option
def command(events: str, since: datetime | None, plot: Path | None, as_json: bool) -> None:
    """Compare the arms in EVENTS, the folder or s3:// URL that `dmsg serve --events` writes to.

    \b
    Examples:
      dmsg report events
      dmsg report s3://my-bucket/events --since 2027-03-01 --json
    """
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise click.BadParameter(f"end its name in one of {', '.join(PLOT_SUFFIXES)}", param_hint="--plot")
    from rich.console import Console

    from dmsg_service.events.report.figures import make_report
    from dmsg_service.events.report.tables import print_report

    report = make_report(events, since)
    if as_json:
        click.echo(orjson.dumps(report, option=orjson.OPT_INDENT_2))
    else:
        print_report(report, Console())
        plot = plot or DEFAULT_PLOT
    if plot:
        from dmsg_service.events.report.plot import save_plot

        save_plot(report, plot)
        click.echo(f"Wrote the plot to {plot}", err=True)
