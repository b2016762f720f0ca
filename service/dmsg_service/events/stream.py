"""One kind of record on its way from memory into Parquet files.

The newest file is written again with more rows until it is large or old. So records are safe within seconds,
and a quiet service still makes few files.
"""

import secrets
import time
from collections import deque
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from threading import Lock
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dmsg_service.events.files import LogFiles
from dmsg_service.events.records import FORMAT_FOLDER, SCHEMAS

Row = tuple[Any, ...]

MAX_WAITING_BYTES = 64 << 20  # reached only while writes fail or hang
FILE_BYTES = 4 << 20  # in memory; a file that has reached this size or age is final
FILE_SECONDS = 600
CHUNK_ROWS = 100  # converted at once, which keeps request threads from the GIL for some 0.1 ms


class Stream:
    """Any thread may `add`. One thread at a time may `write`."""

    def __init__(self, files: LogFiles, kind: str, finish: Callable[[Row], Row] | None = None) -> None:
        """`finish` turns a row as it was added into one of the kind's schema."""
        self._files, self._kind, self._finish = files, kind, finish
        self._lock = Lock()
        self._added: deque[Row] = deque()
        self._batches: list[pa.RecordBatch] = []  # the newest file's rows, written or not
        self._name = ""
        self._opened = 0.0
        self.accepted = self.written = self.dropped = self.waiting_bytes = 0

    def add(self, rows: Sequence[Row], size: int) -> bool:
        """Take rows that hold about `size` bytes, unless too much is waiting."""
        with self._lock:
            if self.waiting_bytes + size > MAX_WAITING_BYTES:
                self.dropped += len(rows)
                return False
            self._added.extend(rows)
            self.accepted += len(rows)
            self.waiting_bytes += size
        return True

    def write(self) -> None:
        """Store all that was added so far. After a failure, the next call tries the same rows again."""
        with self._lock:
            count, accepted, size = len(self._added), self.accepted, self.waiting_bytes
        if accepted == self.written:
            return
        if not self._batches:
            self._name = f"{datetime.now(UTC):%Y-%m-%d/%H%M%S}-{secrets.token_hex(8)}.parquet"
            self._opened = time.monotonic()
        for start in range(0, count, CHUNK_ROWS):
            self._convert([self._added.popleft() for _ in range(min(CHUNK_ROWS, count - start))])
            time.sleep(0)  # let a waiting request have the GIL

        table = pa.Table.from_batches(self._batches).combine_chunks()
        self._batches = table.to_batches()
        content = pa.BufferOutputStream()
        pq.write_table(table, content, compression="zstd", write_page_checksum=True)
        self._files.write(f"{FORMAT_FOLDER}/{self._kind}/{self._name}", content.getvalue().to_pybytes())

        with self._lock:
            self.written = accepted
            self.waiting_bytes -= size
        if table.nbytes >= FILE_BYTES or time.monotonic() - self._opened >= FILE_SECONDS:
            self._batches = []

    def _convert(self, rows: list[Row]) -> None:
        columns = zip(*(map(self._finish, rows) if self._finish else rows), strict=True)
        self._batches.append(pa.record_batch(list(columns), schema=SCHEMAS[self._kind]))
