"""Item records as Arrow columns, with hashes that find an id, an identical text or an unchanged item."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh3_128

from dmsg.errors import CatalogError
from dmsg_catalog.items.arrow import to_arrow, to_numpy
from dmsg_catalog.items.attributes import TYPES, pack
from dmsg_catalog.items.table import Items
from dmsg_catalog.space import Rows

Hashes = NDArray[np.uint64]
Record = tuple[str, str, dict[str, Any]]  # id, title, attributes
ATTRIBUTE = "@"  # starts an attribute's column name, so that it cannot clash with ours
STRINGS = ("id", "title", "text")
NUMBERS = ("text_hash", "key_hash", "supplied")
MAP_ABOVE = 4 << 20  # bytes; a smaller file is read whole
CHUNK = 8_192  # rows that a build holds as Python objects or as float32 keys at one time


class Records:
    """One record batch, memory-mapped when it is read from a file."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self.batch = batch
        self.ids, self.titles, self.texts = batch["id"], batch["title"], batch["text"]
        self.text_hashes: Hashes = to_numpy(batch["text_hash"])
        self.key_hashes: Hashes = to_numpy(batch["key_hash"])  # of all that an item's key depends on
        self.supplied = to_numpy(batch["supplied"])  # 1 where the user gave the latent
        self._sorted_hashes: Hashes = to_numpy(batch["sorted_id_hash"])
        self._sorted_rows: Rows = to_numpy(batch["sorted_row"])
        self.attributes: dict[str, pa.Array] = {
            name.removeprefix(ATTRIBUTE): batch[name] for name in batch.schema.names if name[0] == ATTRIBUTE
        }

    def __len__(self) -> int:
        return len(self.text_hashes)

    def find(self, id_hashes: Hashes) -> Rows:
        """The row of each id, or -1."""
        if not len(self):
            return np.full(len(id_hashes), -1)
        at = np.minimum(np.searchsorted(self._sorted_hashes, id_hashes), len(self) - 1)
        return np.where(self._sorted_hashes[at] == id_hashes, self._sorted_rows[at], -1)

    def record(self, row: int) -> Record:
        values = {name: column[row].as_py() for name, column in self.attributes.items()}
        present = {name: value for name, value in values.items() if value is not None}
        return self.ids[row].as_py(), self.titles[row].as_py(), present

    def digest(self) -> bytes:
        """The same for the same items in the same order, however their columns were laid out in memory."""
        digest = xxh3_128(self.key_hashes.data)
        for name, column in {"": self.titles, **self.attributes}.items():
            digest.update(f"{name!r} {column.type}".encode())
            _absorb(digest, column)
        return digest.digest()

    def write(self, path: Path) -> None:
        with path.open("wb") as file, pa.ipc.new_file(file, self.batch.schema) as writer:
            writer.write_batch(self.batch)


def read_records(path: Path) -> Records:
    with pa.memory_map(str(path)) if path.stat().st_size > MAP_ABOVE else pa.OSFile(str(path)) as file:
        return Records(pa.ipc.open_file(file).get_batch(0))


def make_records(items: Items) -> Records:
    columns = {name: items.table[name].cast(pa.large_string()).combine_chunks() for name in STRINGS}
    id_hashes, text_hashes = hash_column(columns["id"]), hash_column(columns["text"])
    key_hashes = id_hashes * np.uint64(0x9E3779B97F4A7C15) + text_hashes
    supplied = np.zeros(len(items), np.uint8)
    if items.latents is not None:
        supplied[:] = ~np.isnan(items.latents).all(axis=1)
        given = (items.latents[row].tobytes() for row in np.flatnonzero(supplied))
        key_hashes[supplied > 0] ^= np.fromiter(map(xxh3_64_intdigest, given), np.uint64)
    columns |= zip(NUMBERS, map(to_arrow, (text_hashes, key_hashes, supplied)), strict=True)
    attributes = {name: items.attributes[name] for name in items.attributes.column_names}
    return _assemble(columns, attributes, id_hashes)


def join_records(parts: Sequence[tuple[Records, Rows]], kinds: dict[str, str]) -> Records:
    """The given rows of each part, in order, with these attributes."""
    batches = [records.batch.take(to_arrow(rows)) for records, rows in parts]
    taken = [dict(zip(batch.schema.names, batch.columns, strict=True)) for batch in batches]
    columns = {name: pa.concat_arrays([part[name] for part in taken]) for name in STRINGS + NUMBERS}
    attributes = {
        name: pa.chunked_array(
            part.get(ATTRIBUTE + name, pa.nulls(len(part["id"]))).cast(TYPES[kind], safe=False)
            for part in taken
        )
        for name, kind in kinds.items()
    }
    return _assemble(columns, attributes, hash_column(columns["id"]))


def _assemble(
    columns: dict[str, pa.Array], attributes: dict[str, pa.ChunkedArray], id_hashes: Hashes
) -> Records:
    order = np.argsort(id_hashes, kind="stable")
    if len(twice := np.flatnonzero(np.diff(id_hashes[order]) == 0)):
        raise CatalogError(f"the id {columns['id'][order[twice[0]]].as_py()!r} is given to two items")
    columns = columns | {"sorted_id_hash": to_arrow(id_hashes[order]), "sorted_row": to_arrow(order)}
    columns |= {ATTRIBUTE + name: pack(column) for name, column in attributes.items()}
    return Records(pa.RecordBatch.from_arrays(list(columns.values()), list(columns)))


def hash_texts(texts: Iterable[str]) -> Hashes:
    """64 bits each: the odds of any clash among ten million ids are three in a million."""
    return np.array([xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) for text in texts], np.uint64)


def hash_column(column: pa.Array) -> Hashes:
    starts = range(0, len(column) or 1, CHUNK)
    return np.concatenate([hash_texts(column[start : start + CHUNK].to_pylist()) for start in starts])


def _absorb(digest: xxh3_128, column: pa.Array) -> None:
    digest.update(to_numpy(column.is_valid()).data)
    if pa.types.is_list(column.type):
        digest.update(to_numpy(column.value_lengths()).data)
        _absorb(digest, column.flatten())
    elif pa.types.is_dictionary(column.type):
        digest.update(hash_column(column.dictionary)[to_numpy(column.indices.drop_null())].data)
    else:
        digest.update((hash_column(column) if column.type == pa.large_string() else to_numpy(column)).data)
