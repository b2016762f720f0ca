"""A report as tables for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from dmsg.training.evaluation.report import DMSG, HELD_OUT, Figures, Report
from dmsg.training.evaluation.verdict import CONFIDENCE, Verdict

RELEVANCE = ("ndcg_sim", "map_sim", "bert_score", "category_sim")
TOGETHER = ("hit_precision", "f1", "twins", "lift", "completion")
VARIETY = ("sameness", "freshness", "filled", "coverage", "item_popularity")
HEADINGS = {"hit_precision": "hits", "item_popularity": "popularity"}
ONE_TABLE_WIDTH = 160  # terminal columns
SETUP = """\
Model {model} ({precision}, default freshness {default_freshness:g}), {items:,} items.
Judged by {judge}; texts embedded by {judge_encoder}.
{prompts:,} {split} {asked_with}, {draws} slates of {size} each; mean ± spread over them."""


def print_report(report: Report, console: Console) -> None:
    console.print(SETUP.format_map(report.setup), markup=False, highlight=False)
    sweep = {f"{DMSG}, freshness {value}": figures for value, figures in report.freshness_sweep.items()}
    for heading, rows in (
        ("system", report.systems | sweep | {HELD_OUT: report.held_out}),
        ("order", report.orders),
        ("steps", report.steps),
    ):
        if rows:
            groups = [RELEVANCE, TOGETHER, VARIETY]
            for metrics in [RELEVANCE + TOGETHER + VARIETY] if console.width >= ONE_TABLE_WIDTH else groups:
                console.print("", _figures_table(heading, rows, metrics))
    if report.verdict:
        console.print("", _comparisons_table(report.verdict), "")
        console.print(report.verdict.summary, style="bold", highlight=False)


def _table(first: str, *others: str) -> Table:
    # Folding keeps every digit in a narrow terminal, where the default would cut figures short.
    columns = [Column(name, justify="right", overflow="fold") for name in others]
    return Table(
        Column(first, overflow="fold"),
        *columns,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, 0, 0, 1),
        pad_edge=False,
    )


def _figures_table(heading: str, rows: dict[str, Figures], metrics: tuple[str, ...]) -> Table:
    shown = [metric for metric in metrics if any(metric in figures.mean for figures in rows.values())]
    table = _table(heading, *(HEADINGS.get(metric, metric) for metric in shown))
    for name, figures in rows.items():
        if any(cells := [_cell(figures, metric) for metric in shown]):
            table.add_row(name, *cells, style="bold" if name == DMSG else None)
    return table


def _cell(figures: Figures, metric: str) -> str:
    if metric not in figures.mean:
        return ""
    if metric in RELEVANCE:
        return f"{figures.mean[metric]:.3f} [dim]±{figures.spread[metric]:.2f}[/]"
    return f"{figures.mean[metric]:.{1 if metric == 'item_popularity' else 3}f}"


def _comparisons_table(verdict: Verdict) -> Table:
    table = _table("shuffled search", "freshness", "bert_score", f"DMSG's lead ({CONFIDENCE:.0%})", "DMSG is")
    for c in verdict.comparisons:
        lead = f"{c.difference:+.3f} ± {c.margin:.3f}"
        table.add_row(c.baseline, f"{c.freshness:.3f}", f"{c.bert_score:.3f}", lead, c.outcome)
    return table
