"""A report as tables for a terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from dmsg_service.events.records import EVENT_TYPES
from dmsg_service.events.report.figures import Arm, Experiment, Report
from dmsg_service.events.report.statistics import CONFIDENCE, Uplift

LABELS = {
    **{kind: f"{kind}s per slate" for kind in EVENT_TYPES},
    "repeated": "items repeated",
    "empty": "empty slates",
}
MAX_SHOWN = 100  # characters of a prompt or a name


def print_report(report: Report, console: Console) -> None:
    for experiment in report.experiments:
        period = f"{experiment.first:%Y-%m-%d %H:%M} to {experiment.last:%Y-%m-%d %H:%M} UTC"
        console.print(Text(f"{heading(experiment)}, {period}", "bold"), "", _arms_table(experiment), "")
        for arm in experiment.arms:
            if arm.uplift:
                console.print(_uplift_table(arm, experiment.arms[0]), "")
        if experiment.name is not None and experiment.slates_without_user:
            console.print(
                Text(f"{experiment.slates_without_user:,} slates had no user, and were left out.\n")
            )
    if report.empty_prompts:
        rows = [(printable(each["prompt"]), f"{each['slates']:,}") for each in report.empty_prompts]
        console.print(_table(("prompts that found nothing", "slates"), rows), "")
    for warning in report.warnings:
        console.print(Text(f"Warning: {warning}", "yellow"))


def heading(experiment: Experiment) -> str:
    return (
        "No experiment, by model" if experiment.name is None else f"Experiment {printable(experiment.name)}"
    )


def printable(text: str) -> str:
    """Short, and with nothing in it that could steer a terminal."""
    short = text if len(text) <= MAX_SHOWN else text[: MAX_SHOWN - 1] + "…"
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in short)


def _arms_table(experiment: Experiment) -> Table:
    columns = [_cells(arm) for arm in experiment.arms]
    rows = [(label, *(column[label] for column in columns)) for label in columns[0]]
    return _table(("", *(printable(arm.name) for arm in experiment.arms)), rows)


def _cells(arm: Arm) -> dict[str, str]:
    rates = {
        LABELS[name]: "" if rate is None else format(rate, ".4f" if name in EVENT_TYPES else ".1%")
        for name, rate in arm.rates.items()
    }
    latency = " / ".join(f"{ms:.1f}" for ms in arm.latency_ms.values())
    return {"users": f"{arm.users:,}", "slates": f"{arm.slates:,}", **rates, "ms: P50 / P95 / P99": latency}


def _uplift_table(arm: Arm, control: Arm) -> Table:
    rows = [
        (LABELS[name], *_uplift_cells(uplift))
        for name, uplift in arm.uplift.items()
        if arm.rates[name] or control.rates[name]
    ]
    against = f"{printable(arm.name)} against {printable(control.name)}"
    return _table((against, "uplift", f"{CONFIDENCE:.0%} interval", "verdict"), rows)


def _uplift_cells(uplift: Uplift) -> tuple[str, str, str]:
    low, high = uplift.difference_interval or (0, 0)
    return (
        "from zero" if uplift.relative is None else f"{uplift.relative:+.1%}",
        "{:+.1%} to {:+.1%}".format(*uplift.interval) if uplift.interval else "none",
        "higher" if low > 0 else "lower" if high < 0 else "undecided",
    )


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> Table:
    """Every cell is a Text, so that brackets in it are never read as markup."""
    columns = (
        Column(Text(name), justify="right" if place else "left", overflow="fold")
        for place, name in enumerate(headings)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    return table
