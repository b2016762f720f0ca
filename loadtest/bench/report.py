"""What a benchmark gives back, and how it is saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import orjson

from dmsg.inference.runtime.cores import processor, usable_cores

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def markdown(self) -> str:
        numeric = [any(isinstance(row[i], int | float) for row in self.rows) for i in range(len(self.header))]
        lines = [self.header, ["--:" if right else "---" for right in numeric], *self.rows]
        return f"{self.caption}\n\n" + "".join(f"| {' | '.join(map(_cell, line))} |\n" for line in lines)


@dataclass(frozen=True)
class Ratio:
    """One figure over another from the same run. Its target, where it has one, is `least` or `most`."""

    name: str
    value: float
    least: float | None = None
    most: float | None = None

    @property
    def missed(self) -> bool:
        """NaN misses any target."""
        too_low = self.least is not None and not self.value >= self.least
        return too_low or (self.most is not None and not self.value <= self.most)

    @property
    def target(self) -> str | None:
        if self.least is not None:
            return f"at least {self.least:g}"
        return None if self.most is None else f"at most {self.most:g}"

    @property
    def verdict(self) -> str | None:
        return self.target and ("missed" if self.missed else "met")


@dataclass(frozen=True)
class Report:
    libraries: Sequence[str]
    tables: Sequence[Table]
    ratios: Sequence[Ratio] = ()

    def save(self, stem: Path) -> str:
        """Write JSON and Markdown, and give the Markdown."""
        libraries = [f"{name} {version(name)}" for name in self.libraries]
        setting = ", ".join([f"{usable_cores()} cores of {processor()}", *libraries])
        rows = [(ratio.name, ratio.value, ratio.target, ratio.verdict) for ratio in self.ratios]
        ratios = [Table("Ratios:", ("Comparison", "Times", "Target", "Verdict"), rows)] if rows else []
        text = (
            "\n".join(table.markdown() for table in (*self.tables, *ratios)) + f"\nMeasured on {setting}.\n"
        )
        stem.with_suffix(".md").write_text(text, "utf-8")
        content = {"setting": setting, "tables": self.tables, "ratios": self.ratios}
        stem.with_suffix(".json").write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2))
        return text


def _cell(value: Cell) -> str:
    if isinstance(value, float):
        return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else value
