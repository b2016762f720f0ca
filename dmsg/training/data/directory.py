"""A data directory: items.csv, and a file of JSON lines for each split."""

import codecs
import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from dmsg.errors import CatalogError, DataError
from dmsg.inference.request import MAX_PROMPT
from dmsg.training.data.categories import read_categories
from dmsg_catalog.items.table import Items
from dmsg_catalog.reading import AUTOMATIC, Columns, read_items
from dmsg_catalog.space import Rows

ITEMS = "items.csv"
COLUMNS = "columns.json"  # how to read the items, where the reader's own choice is wrong
COLUMNS_FORMAT = 1
SPLITS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.2  # of slates that are split by time
LINE_FORM = '{"prompt": "...", "items": ["id", ...]}'


@dataclass(frozen=True)
class Example:
    prompt: str  # empty where the slate has none, as an order has
    rows: tuple[int, ...]  # rows of Dataset.items, distinct, in the slate's order


@dataclass(frozen=True)
class Dataset:
    items: Items
    train: list[Example]
    validation: list[Example]
    test: list[Example]
    categories: Rows | None = None  # a number for each item's judged category, -1 where it has none


@dataclass(frozen=True)
class SourceSlate:
    """A slate as an importer finds it."""

    split: str
    prompt: str
    ids: Sequence[str]


def split_of(number: int) -> str:
    """The split of a bundle, user or playlist, by the last digit of its id."""
    return {8: "validation", 9: "test"}.get(number % 10, "train")


def split_in_time(count: int, train: int | None = None) -> list[str]:
    """The splits of slates in time order: `train` of them, then validation and test in equal parts."""
    held_out = int(count * HELD_OUT_SHARE) if train is None else count - train
    test = held_out // 2
    return ["train"] * (count - held_out) + ["validation"] * (held_out - test) + ["test"] * test


def read_dataset(directory: Path) -> Dataset:
    for name in (ITEMS, "train.jsonl"):
        if not (directory / name).is_file():
            raise DataError(
                f"{directory / name} is missing: a data directory holds {ITEMS} and train.jsonl "
                "(`dmsg data --help` shows how to make one)"
            )
    try:
        items, report = read_items(directory / ITEMS, read_columns(directory))
    except CatalogError as error:
        raise DataError(str(error)) from error
    row_of = items.rows_by_id()
    train, validation, test = (_read_split(directory / f"{split}.jsonl", row_of) for split in SPLITS)
    if not train:
        raise DataError(f"{directory / 'train.jsonl'} holds no slates: write a line of {LINE_FORM} for each")
    return Dataset(items, train, validation, test, read_categories(directory / ITEMS, items, report))


def read_columns(directory: Path) -> Columns:
    if not (path := directory / COLUMNS).exists():
        return AUTOMATIC
    try:
        fields = orjson.loads(path.read_bytes())
        if fields.pop("format") != COLUMNS_FORMAT:
            raise ValueError(f"its format is not {COLUMNS_FORMAT}")
        return Columns(**fields | {name: tuple(fields[name]) for name in ("keep", "drop")})
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise DataError(f"{path} cannot be read ({error}): import the data again") from error


def write_columns(directory: Path, columns: Columns) -> None:
    if columns != AUTOMATIC:
        (directory / COLUMNS).write_bytes(orjson.dumps({"format": COLUMNS_FORMAT, **asdict(columns)}))


def _read_split(path: Path, row_of: dict[str, int]) -> list[Example]:
    if not path.exists():
        return []
    examples = []
    with path.open("rb") as file:
        for number, raw in enumerate(file, 1):
            if line := raw.removeprefix(codecs.BOM_UTF8).strip():
                try:
                    examples.append(_parse_line(line, row_of))
                except DataError as error:
                    raise DataError(f"{path}, line {number}: {error}") from None
    return examples


def _parse_line(line: bytes, row_of: dict[str, int]) -> Example:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise DataError(f"not JSON in UTF-8 ({error.msg}); each line is {LINE_FORM}") from None
    if not isinstance(record, dict):
        raise DataError(f"not an object; each line is {LINE_FORM}")
    prompt, ids = record.get("prompt"), record.get("items")
    if prompt is None:
        prompt = ""
    if not isinstance(prompt, str):
        raise DataError('"prompt" must be text, or left out')
    if len(prompt) > MAX_PROMPT:
        raise DataError(f'"prompt" has {len(prompt):,} characters, and the limit is {MAX_PROMPT:,}')
    if not isinstance(ids, list) or not ids:
        raise DataError('"items" must be a list of one or more ids')
    return Example(prompt.strip(), tuple(dict.fromkeys(_row(item, row_of) for item in ids)))


def _row(item: object, row_of: dict[str, int]) -> int:
    # Data frames save an id column that has gaps as floats, which are exact below 2**53.
    if type(item) is int or (type(item) is float and item.is_integer() and abs(item) < 2**53):
        item = str(int(item))
    if not isinstance(item, str):
        raise DataError(f"{item!r:.80} is not an id: write ids as text")
    if (row := row_of.get(item.strip())) is None:
        raise DataError(f"the id {item!r:.80} is not in {ITEMS}, or its row there has no title")
    return row


@contextmanager
def staging(out: Path, *, force: bool) -> Iterator[Path]:
    """A scratch folder to write a data directory in. Its files move to `out` once all are whole."""
    names = [*(f"{split}.jsonl" for split in SPLITS), COLUMNS, ITEMS]
    if not force and (taken := [name for name in names if (out / name).exists()]):
        raise DataError(f"{out / taken[0]} exists: name another --out, or replace the data with --force")
    created = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(prefix=".import-", dir=out) as scratch:
            yield Path(scratch)
            # items.csv goes first and comes back last, so old and new files are never read as one data set.
            (out / ITEMS).unlink(missing_ok=True)
            for name in names:
                if (made := Path(scratch, name)).exists():
                    made.replace(out / name)
                else:
                    (out / name).unlink(missing_ok=True)
    finally:
        if created:
            with suppress(OSError):  # rmdir succeeds only when the import left nothing
                out.rmdir()


def write_dataset(
    directory: Path, header: Sequence[str], items: Iterable[Sequence[object]], slates: Iterable[SourceSlate]
) -> dict[str, int]:
    """Stream items and slates to their files, and count them."""
    count = 0
    with (directory / ITEMS).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for item in items:
            writer.writerow(item)
            count += 1
    return {"items": count, **write_slates(directory, slates)}


def write_slates(directory: Path, slates: Iterable[SourceSlate]) -> dict[str, int]:
    """Stream slates to their splits' files, and count them. Empty slates are left out."""
    counts = dict.fromkeys(SPLITS, 0)
    with ExitStack() as stack:
        files = {split: stack.enter_context((directory / f"{split}.jsonl").open("wb")) for split in SPLITS}
        for slate in slates:
            if slate.ids:
                line = {"prompt": slate.prompt.strip(), "items": slate.ids}
                files[slate.split].write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
                counts[slate.split] += 1
    if not counts["train"]:
        raise DataError("the source holds no usable slates for the train split")
    return counts
