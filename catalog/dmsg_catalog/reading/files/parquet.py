"""Parquet, measured before it is unpacked: a value that is stored once may stand for millions."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dmsg.errors import CatalogError
from dmsg_catalog.reading.files.records import VARIANTS, flatten, sheet_from_records
from dmsg_catalog.reading.files.sheet import CELL, Room, Sheet, as_text, check_size, named, show
from dmsg_catalog.schema.names import VECTORS, ranked

BATCH = 65_536  # rows


def read_parquet(data: bytes, room: Room) -> Sheet:
    try:
        table = _read_within(data, room)
        table.validate(full=True)  # reading does not check that text is UTF-8
        if any(name in VARIANTS and pa.types.is_nested(table[name].type) for name in table.column_names):
            return sheet_from_records(table.to_pylist(maps_as_pydicts="strict"), "Parquet", room)
        found: list[tuple[str, pa.Array]] = []
        notes = []
        for name, column in zip(table.column_names, table.columns, strict=True):
            try:
                found += _as_columns(name, column)
            except pa.ArrowInvalid, pa.ArrowNotImplementedError:
                notes.append(f"Left out {show(name)}: it does not hold text.")
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise CatalogError(f"cannot read this Parquet file: {str(error)[:200]!r}") from error
    check_size(columns=len(found))
    return Sheet(named([n for n, _ in found], [a for _, a in found]), "Parquet", "row", notes=tuple(notes))


def _as_columns(name: str, column: pa.ChunkedArray) -> Iterator[tuple[str, pa.Array]]:
    if pa.types.is_nested(column.type) and any(ranked([name], VECTORS)):
        yield name, column.cast(pa.large_list(pa.float32())).combine_chunks()
    elif pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        yield from flatten(name, column.to_pylist(maps_as_pydicts="strict"))
    else:
        yield name, as_text(column).combine_chunks()


def _read_within(data: bytes, room: Room) -> pa.Table:
    from pyarrow.parquet import ParquetFile, read_metadata

    about = read_metadata(pa.BufferReader(data))
    check_size(about.num_rows, about.num_columns)
    chunks = [
        (about.row_group(group).column(place), about.schema.column(place))
        for group in range(about.num_row_groups)
        for place in range(about.num_columns)
    ]
    used = sum(chunk.num_values * (CELL + max(leaf.length or 0, 0)) for chunk, leaf in chunks)
    room.check(used + sum(chunk.total_uncompressed_size for chunk, _ in chunks))
    # Texts stay in their dictionaries until they are measured. Prefix-coded ones come a few rows at a time.
    prefixed = [chunk for chunk, _ in chunks if "DELTA_BYTE_ARRAY" in chunk.encodings]
    texts = {chunk.path_in_schema for chunk, _ in chunks if chunk.physical_type == "BYTE_ARRAY"}
    coded = texts - {chunk.path_in_schema for chunk in prefixed}
    longest = max((_most_in_a_row(chunk, about.num_rows) for chunk in prefixed), default=1)
    batches = []
    with ParquetFile(pa.BufferReader(data), metadata=about, read_dictionary=list(coded)) as file:
        rows = max(1, min(BATCH, int(room.size // longest)))
        for batch in file.iter_batches(rows, use_threads=False):
            room.check(used := used + sum(map(_text_size, batch.columns)))
            batches.append(batch)
        return pa.Table.from_batches(batches, file.schema_arrow)


def _most_in_a_row(chunk: Any, rows: int) -> int:
    """Bytes: no value is longer than its chunk."""
    return int(max(1, chunk.total_uncompressed_size) * max(1, chunk.num_values // max(1, rows)))


def _text_size(array: pa.Array) -> int:
    """The bytes of its values, once each is spelled out."""
    if isinstance(array, pa.ExtensionArray):
        return _text_size(array.storage)
    if pa.types.is_struct(array.type):
        return sum(map(_text_size, array.flatten()))
    if pa.types.is_nested(array.type):
        return _text_size(array.values)
    if pa.types.is_dictionary(array.type):
        lengths = pc.binary_length(array.dictionary.cast(pa.large_binary()))
        return int(pc.sum(lengths.take(array.indices), min_count=0).as_py())
    return int(array.nbytes)
