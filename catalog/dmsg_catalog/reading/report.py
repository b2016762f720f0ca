"""What the reader took from a file, and what it did not."""

from dataclasses import dataclass

from dmsg_catalog.reading.names import listed
from dmsg_catalog.reading.sheet import show

EXAMPLES = 5


@dataclass(frozen=True)
class Skipped:
    reason: str
    count: int
    rows: list[int]  # the first few, numbered as a spreadsheet shows them; records count from 1


@dataclass(frozen=True)
class ReadReport:
    source: str
    items: int
    id_column: str | None  # None: the ids come from the content
    title_column: str
    artist_column: str | None
    vector_column: str | None
    attributes: dict[str, str]  # name: type
    left_out: dict[str, str]  # name: reason
    skipped: list[Skipped]
    notes: list[str]

    def lines(self) -> list[str]:
        """The report for people, as plain text."""
        lines = [
            f"Read {self.items:,} item{'s' * (self.items != 1)} from {self.source}.",
            f"Id: {show(self.id_column) if self.id_column else 'made from the content'}",
            f"Title: {show(self.title_column)}",
        ]
        for role, name in (("Artist", self.artist_column), ("Vectors", self.vector_column)):
            if name:
                lines.append(f"{role}: {show(name)}")
        for kind, names in _grouped(self.attributes).items():
            lines.append(f"Attributes ({kind}): {listed(names)}")
        for reason, names in _grouped(self.left_out).items():
            remedy = " (--keep-column publishes one)" if reason == "looks internal" else ""
            lines.append(f"Left out, {reason}: {listed(names)}{remedy}")
        for skipped in self.skipped:
            rows = ", ".join(map(str, skipped.rows)) + ", ..." * (skipped.count > len(skipped.rows))
            lines.append(
                f"Skipped {skipped.count:,} row{'s' * (skipped.count != 1)}, {skipped.reason}: {rows}"
            )
        return lines + self.notes


def _grouped(labels: dict[str, str]) -> dict[str, list[str]]:
    return {
        label: [name for name in labels if labels[name] == label] for label in dict.fromkeys(labels.values())
    }
