"""A report as three plots: relevance against freshness, and the paper's Figures 3 and 4."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter, SymmetricalLogLocator

from dmsg.training.evaluation.report import DMSG, HELD_OUT, Figures, Repeats, Report

# Okabe and Ito's palette and three darker colours, which colour-blind readers can tell apart.
COLOURS = {
    DMSG: "#0072B2",
    HELD_OUT: "#000000",
    "popularity": "#999999",
    "prompt2vec": "#56B4E9",
    "s2s": "#6B4C3B",
    "bm25": "#CC79A7",
    "dense": "#D55E00",
    "ridge": "#E69F00",
    "neighbours": "#009E73",
    "hybrid": "#882255",
    "ease": "#999933",
}
MARKERS = {"popularity": "s", "prompt2vec": "D", "s2s": "^"}
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}
CLOSE_UP = 0.08  # of bert_score, below the best


def save_plots(report: Report, folder: Path) -> None:
    with rc_context({"axes.spines.top": False, "axes.spines.right": False}):
        for name, plot, title in (
            ("freshness", _plot_freshness, "Relevance against freshness"),
            (
                "exposure",
                _plot_exposure,
                "Exposure by popularity: a higher curve shows more of the long tail",
            ),
            ("repeats", _plot_repeats, "Asking DMSG the same thing five times"),
        ):
            figure = Figure(figsize=(9, 4.8), dpi=150, layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.08))
            figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
            plot(figure, report)
            figure.savefig(folder / f"{name}.png")


def _plot_freshness(figure: Figure, report: Report) -> None:
    whole, close = figure.subplots(1, 2, width_ratios=(2, 3))
    for axes in (whole, close):
        _plot_systems(axes, report)
    best = max(figures.mean["bert_score"] for figures in (report.systems | report.freshness_sweep).values())
    lowest = min(best - CLOSE_UP, report.systems[DMSG].mean["bert_score"] - 0.02)
    close.set_ylim(lowest, best + 0.01)
    whole.axhspan(lowest, best + 0.01, color="black", alpha=0.05, linewidth=0)
    whole.set_ylabel("Relevance (bert_score)")
    whole.set_title("Every system", loc="left", size=10)
    close.set_title("The shaded band, enlarged", loc="left", size=10)
    close.legend(**BESIDE)
    figure.supxlabel("Freshness (0.2: the same slate five times; 1: no item twice)", size=10)


def _plot_systems(axes: Axes, report: Report) -> None:
    ours = report.systems[DMSG]
    if report.freshness_sweep:
        sweep = _points([ours, *report.freshness_sweep.values()])
        axes.plot(*sweep, "o-", color=COLOURS[DMSG], linewidth=2.5, markersize=5, label=DMSG, zorder=3)
    axes.plot(
        *_points([ours]), "*", color=COLOURS[DMSG], ms=17, mec="white", label=f"{DMSG}, default", zorder=4
    )
    for name, curve in report.search_curves.items():
        axes.plot(*_points(curve), ".-", color=COLOURS[name], linewidth=1.3, label=f"{name}, shuffled")
    for name, marker in MARKERS.items():
        if name in report.systems:
            axes.plot(*_points([report.systems[name]]), marker, color=COLOURS[name], label=name)
    axes.set_xlim(0.16, 1)
    axes.grid(alpha=0.25)


def _points(systems: Iterable[Figures]) -> list[tuple[float, ...]]:
    return list(zip(*sorted((s.mean["freshness"], s.mean["bert_score"]) for s in systems), strict=True))


def _plot_exposure(figure: Figure, report: Report) -> None:
    axes = figure.add_subplot()
    highest = max(2, *(level for exposure in report.exposure.values() for level in exposure.popularity[-1:]))
    for name, exposure in reversed(report.exposure.items()):
        axes.step(
            [0, *exposure.popularity, highest],
            [0, *exposure.share, 1],
            "--" if name == HELD_OUT else "-",
            where="post",
            color=COLOURS[name],
            linewidth=2.5 if name == DMSG else 1.3,
            zorder=3 if name in (DMSG, HELD_OUT) else 2,
            label=name,
        )
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=1, subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(
        xlim=(0, 1.1 * highest),
        xlabel="Item popularity (train slates that hold the item)",
        ylabel="Slots given to items this popular or less",
    )
    axes.grid(alpha=0.25)
    axes.legend(**BESIDE)


def _plot_repeats(figure: Figure, report: Report) -> None:
    typical, mean = figure.subplots(2, 1, sharex=True)
    _plot_grid(typical, report.repeats["typical_prompt"], "A typical prompt: blue items are new")
    _plot_grid(mean, report.repeats["all_prompts"], "All prompts: the share of items that are new")
    new = np.array(report.repeats["all_prompts"].new)
    if new.shape[1] <= 16:  # more would not fit
        for (draw, slot), share in np.ndenumerate(new):
            colour = "white" if share > 0.6 else "black"
            mean.text(slot + 1, draw + 1, f"{share:.0%}", color=colour, size=8, ha="center", va="center")
    mean.set_xlabel("Position in the slate")


def _plot_grid(axes: Axes, repeats: Repeats, title: str) -> None:
    draws, slots = (np.arange(count) + 1 for count in np.shape(repeats.new))
    axes.pcolormesh(slots, draws, repeats.new, cmap="Blues", vmin=-0.1, vmax=1.3, edgecolors="white", lw=0.8)
    axes.invert_yaxis()
    axes.set_title(title, loc="left", size=10)
    axes.set(yticks=draws, ylabel="Draw")
    axes.xaxis.set_major_locator(MaxNLocator(16, integer=True))
    scores = axes.secondary_yaxis("right")
    scores.set_ticks(draws, [f"{score:.3f}" for score in repeats.bert_score])
    scores.set_ylabel("bert_score")
    for each in (axes, scores):
        each.tick_params(length=0)
        each.spines[:].set_visible(False)
