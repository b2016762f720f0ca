"""Items from a file or from records."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from catalog.items import MAX_ITEMS, Items

__all__ = ["MAX_ITEMS", "Columns", "ReadReport", "items_from_records", "read_items"]


@dataclass(frozen=True)
class Columns:
    id: str | None = None
    title: str | None = None


@dataclass(frozen=True)
class ReadReport:
    items: int

    def lines(self) -> list[str]:
        return [f"{self.items} items"]


def read_items(path: Path, columns: Columns = Columns()) -> tuple[Items, ReadReport]:
    options = pyarrow.csv.ConvertOptions(column_types={"id": pa.string()}, strings_can_be_null=True)
    return items_from_records(pyarrow.csv.read_csv(path, convert_options=options).to_pylist(), columns)


def items_from_records(records: list[dict[str, Any]], columns: Columns = Columns()) -> tuple[Items, ReadReport]:
    key, title = columns.id or "id", columns.title or "title"
    titles = [str(record[title]) for record in records]
    texts = [f"{t} by {r['artist']}" if r.get("artist") else t for t, r in zip(titles, records, strict=True)]
    table = pa.table({"id": [str(record[key]) for record in records], "title": titles, "text": texts})
    names = dict.fromkeys(name for record in records for name in record)
    whole = pa.table({name: [record.get(name) for record in records] for name in names})
    return Items(table, whole.drop_columns([key, title])), ReadReport(len(records))
