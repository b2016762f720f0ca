"""A log as two tables in a scratch DuckDB database. Serving never imports this."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dmsg.errors import DataError
from dmsg_service.events.files import LogFiles
from dmsg_service.events.records import FORMAT, FORMAT_FOLDER, SCHEMAS

SETTINGS = {
    "memory_limit": "1GB",  # past this, DuckDB works on disk
    "autoinstall_known_extensions": False,
}
MAX_THREADS = 4  # each needs its share of that memory
FILES_AT_ONCE = 8
BYTES_AT_ONCE = 32 << 20

# Copying a log's files into another log must not count their slates twice.
DROP_REPEATED_SLATES = """
    DELETE FROM slates WHERE rowid IN (
        SELECT rowid FROM slates
        WHERE slate IN (SELECT slate FROM slates GROUP BY slate HAVING count(*) > 1)
        QUALIFY row_number() OVER (PARTITION BY slate) > 1
    )
"""


@dataclass(frozen=True)
class Database:
    sql: duckdb.DuckDBPyConnection
    warnings: list[str]


@contextmanager
def open_database(
    location: str | Path, columns: Mapping[str, str], since: datetime | None = None
) -> Iterator[Database]:
    """`columns` has the SQL that selects the columns of `slates` and of `events`. Both also get `slate`,
    a number for the slate's id. `since` is in UTC.
    """
    files = LogFiles(location)
    names = _parquet_names(files)
    warnings: list[str] = []
    settings = {**SETTINGS, "threads": min(MAX_THREADS, pa.cpu_count())}
    with (
        TemporaryDirectory(prefix="dmsg-") as scratch,
        duckdb.connect(config={**settings, "temp_directory": scratch}) as sql,
    ):
        sql.execute("SET enable_progress_bar = false")
        for kind, schema in SCHEMAS.items():
            select = f"SELECT hash(slate_id) AS slate, {columns[kind]} FROM arrived"
            sql.register("arrived", schema.empty_table())
            sql.execute(f"CREATE TABLE {kind} AS {select}")
            used = [f for f in schema if f.name in ("time", "slate_id") or f.name in columns[kind]]
            own = [name for name in names if name.startswith(f"{FORMAT_FOLDER}/{kind}/")]
            for table in _read(files, own, pa.schema(used), warnings):
                recent = table.filter(pc.field("time") >= since.replace(tzinfo=UTC)) if since else table
                sql.register("arrived", recent)
                sql.execute(f"INSERT INTO {kind} {select}")
        sql.unregister("arrived")
        if not sql.sql("FROM slates LIMIT 1").fetchall():
            when = f" since {since}" if since else ""
            raise DataError(" ".join([f"{location} holds no slates{when}.", *warnings[:1]]))
        sql.execute(DROP_REPEATED_SLATES)
        try:
            yield Database(sql, warnings)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise DataError(f"too little scratch space in {scratch}: set TMPDIR ({error})") from error


def _parquet_names(files: LogFiles) -> list[str]:
    names = [name for name in files.names() if name.startswith("format-") and name.endswith(".parquet")]
    if others := sorted({name.partition("/")[0] for name in names} - {FORMAT_FOLDER}):
        raise DataError(
            f"{files.location} has {others[0]!r}, and this DMSG reads format {FORMAT}: upgrade it"
        )
    if not names:
        raise DataError(f"{files.location} holds no log: name the place that `dmsg serve --events` was given")
    return names


def _read(files: LogFiles, names: list[str], schema: pa.Schema, warnings: list[str]) -> Iterator[pa.Table]:
    """The files' rows, many files at a time. Each is fetched whole, since a service may be replacing it."""

    def read_file(name: str) -> pa.Table:
        content = pa.BufferReader(files.read(name))
        try:
            file = pq.ParquetFile(content, page_checksum_verification=True)
            return file.read(schema.names, use_threads=False).cast(schema)
        except pa.ArrowException, OSError, ValueError:
            warnings.append(f"{name!r} is damaged, and was left out.")
            return schema.empty_table()

    tables: list[pa.Table] = []
    size = 0
    with ThreadPoolExecutor(FILES_AT_ONCE) as threads:
        for start in range(0, len(names), FILES_AT_ONCE):
            for table in threads.map(read_file, names[start : start + FILES_AT_ONCE]):
                tables.append(table)
                size += table.nbytes
            if size >= BYTES_AT_ONCE or start + FILES_AT_ONCE >= len(names):
                yield pa.concat_tables(tables)
                tables, size = [], 0
