"""A report's latest experiment as a picture: each arm's rates, and their uplift with its interval."""

import warnings
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dmsg_service.events.report.figures import Arm, Report
from dmsg_service.events.report.statistics import CONFIDENCE
from dmsg_service.events.report.tables import LABELS, heading, printable

STYLE: dict[Any, bool] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a name with two dollar signs is still text
}
ROW_HEIGHT = 0.8  # shared by the arms' bars; the rest is a gap


def save_plot(report: Report, path: Path) -> None:
    experiment = max(report.experiments, key=lambda each: (each.name is not None, each.last))
    arms = experiment.arms
    names = [name for name in LABELS if any(arm.rates[name] for arm in arms)] or list(LABELS)
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks is drawn as a box
        figure = Figure(figsize=(10, 1.8 + 0.6 * len(names)), dpi=150, layout="constrained")
        figure.suptitle(heading(experiment), x=0.01, ha="left", fontweight="bold")
        rates = figure.add_subplot(1, 2 if experiment.name else 1, 1)
        rates.set(yticks=range(len(names)), yticklabels=[LABELS[name] for name in names], xlabel="Rate")
        rates.invert_yaxis()
        height = ROW_HEIGHT / len(arms)
        places = [
            [row + (n + 0.5) * height - ROW_HEIGHT / 2 for row in range(len(names))] for n in range(len(arms))
        ]
        bars = [
            rates.barh(rows, [arm.rates[name] or 0 for name in names], height, color=f"C{number}")
            for number, (arm, rows) in enumerate(zip(arms, places, strict=True))
        ]
        labels = [f"{printable(arm.name)} ({arm.users:,} users)" for arm in arms]
        figure.legend(
            [bar[0] for bar in bars],
            labels,
            loc="outside lower center",
            ncols=min(4, len(arms)),
            frameon=False,
        )
        if experiment.name:
            _plot_uplifts(figure.add_subplot(1, 2, 2, sharey=rates), arms, names, places)
        figure.savefig(path)


def _plot_uplifts(axes: Axes, arms: list[Arm], names: list[str], places: list[list[float]]) -> None:
    for number, (arm, rows) in enumerate(zip(arms, places, strict=True)):
        for name, row in zip(names, rows, strict=True):
            if (uplift := arm.uplift.get(name)) and uplift.relative is not None:
                axes.plot(uplift.relative, row, "o", color=f"C{number}")
                if uplift.interval:
                    axes.hlines(row, *uplift.interval, color=f"C{number}", linewidth=2)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel(f"Uplift over {printable(arms[0].name)}, with its {CONFIDENCE:.0%} interval")
    axes.tick_params(labelleft=False)
    axes.grid(axis="x", alpha=0.25)
