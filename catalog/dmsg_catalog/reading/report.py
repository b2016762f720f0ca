"""What the reader took from a file, and what it did not."""

from dataclasses import dataclass
from typing import Any

from dmsg_catalog.reading.files.sheet import show

EXAMPLES = 5
# A healthy export has such rows, so skipping them is no cause for a warning.
PICTURE_OR_RULE, OTHER_VIEW = ROUTINE = "with only a picture or a rule", "for another store view"


@dataclass(frozen=True)
class Skipped:
    reason: str
    count: int
    rows: list[int]  # the first few, numbered as a spreadsheet shows them; records count from 1

    def line(self) -> str:
        rows = ", ".join(map(str, self.rows)) + ", ..." * (self.count > len(self.rows))
        return f"Skipped {_counted(self.count, 'row')}, {self.reason}: {rows}"


@dataclass(frozen=True)
class ColumnReport:
    name: str
    role: str | None
    public: bool
    type: str | None  # of an attribute: text, number, boolean or list
    reason: str | None  # why it is withheld


@dataclass(frozen=True)
class ReadReport:
    source: str
    items: int  # products
    variants: int  # a product with no options counts as one
    for_sale: int  # products
    off_sale: dict[str, int]  # by column, the variants that it takes off sale
    roles: dict[str, str]  # role: column. With no "id", the ids come from the content
    embedded: list[str]  # the columns in an item's text
    columns: list[ColumnReport]
    skipped: list[Skipped]
    notes: list[str]  # guesses and warnings
    samples: list[dict[str, Any]]

    @property
    def id_column(self) -> str | None:
        return self.roles.get("id")

    @property
    def title_column(self) -> str:
        return self.roles["title"]

    @property
    def attributes(self) -> dict[str, str]:
        """Name: type."""
        return {column.name: column.type for column in self.columns if column.type}

    @property
    def left_out(self) -> dict[str, str]:
        """Name: reason."""
        return {column.name: column.reason for column in self.columns if column.reason}

    def lines(self) -> list[str]:
        """The report for people, as plain text."""
        variants = f", in {self.variants:,} variants," * (self.variants > self.items)
        lines = [
            f"Read {_counted(self.items, 'item')}{variants} from {self.source}.",
            f"Id: {show(self.id_column) if self.id_column else 'made from the content'}",
            f"Title: {show(self.title_column)}",
        ]
        if roles := [
            f"{role} {show(name)}" for role, name in self.roles.items() if role not in ("id", "title")
        ]:
            lines.append(f"Roles: {', '.join(roles)}")
        lines.append(f"Text for the model: {_named(self.embedded)}")
        if self.off_sale:
            causes = ", ".join(f"{count:,} by {show(name)}" for name, count in self.off_sale.items())
            lines.append(f"For sale: {_counted(self.for_sale, 'item')}. Variants off sale: {causes}.")
        for kind, names in _grouped(self.attributes).items():
            lines.append(f"Public ({kind}): {_named(names)}")
        for reason, names in _grouped(self.left_out).items():
            lines.append(f"Withheld, {reason}: {_named(names)}")
        if self.left_out:
            lines.append("To publish a withheld column, name it with the keep-column option.")
        routine = [skipped.line() for skipped in self.skipped if skipped.reason in ROUTINE]
        return lines + routine + self.warnings()

    def warnings(self) -> list[str]:
        """The skipped rows that may have held an item, and the guesses."""
        return [skipped.line() for skipped in self.skipped if skipped.reason not in ROUTINE] + self.notes


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _named(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _grouped(labels: dict[str, str]) -> dict[str, list[str]]:
    return {
        label: [name for name in labels if labels[name] == label] for label in dict.fromkeys(labels.values())
    }
