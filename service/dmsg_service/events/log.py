"""The service's event log. A request only appends to a queue; a thread of the log's own writes the files."""

import errno
import logging
import os
import time
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from pathlib import Path
from threading import Event, Lock, Thread

import orjson

from dmsg.errors import StoreError
from dmsg.inference.request import SlateItem
from dmsg_service.events.files import LogFiles
from dmsg_service.events.records import EventBatch
from dmsg_service.events.stream import FILE_BYTES, Row, Stream

logger = logging.getLogger(__name__)

WRITE_EVERY_S = 2.0
LAST_TRIES = 3  # at writing, when the log closes
HASH_BYTES = 16
# About what Python needs to hold a record, and each id or title in it, beside the text itself.
RECORD_BYTES, TEXT_BYTES = 250, 80


class EventLog:
    """Any number of logs, in any number of processes, may write to one folder or s3:// URL."""

    def __init__(self, location: str | Path) -> None:
        self._files = LogFiles(location, create=True)
        self._slates = Stream(self._files, "slates", self._finish_slate)
        self._events = Stream(self._files, "events")
        self._streams = (self._slates, self._events)
        self._writing = Lock()
        self._key = b""
        self.failing = False  # did the last write fail?
        try:
            self._key = self._files.user_key()
        except StoreError as error:  # a wrong location stops the start, but a full disk does not
            if os.strerror(errno.ENOSPC) not in str(error):
                raise
        self._wake, self._closing = Event(), False
        self._thread = Thread(target=self._run, name="events", daemon=True)
        self._thread.start()

    @property
    def written(self) -> int:
        return sum(stream.written for stream in self._streams)

    @property
    def waiting(self) -> int:
        return sum(stream.accepted - stream.written for stream in self._streams)

    @property
    def dropped(self) -> int:
        return sum(stream.dropped for stream in self._streams)

    def slate(
        self,
        *,
        slate_id: str,
        user: str | None,
        experiment: str | None,
        shares: Mapping[str, float] | None,
        arm: str | None,
        model: str,
        catalog: str,
        prompt: str | None,
        context: Sequence[str],
        include: Sequence[str],
        items: Sequence[SlateItem],
        seconds: float,
    ) -> None:
        """Record a slate that was served. With the queue full, it is counted in `dropped`."""
        ids, titles = [item.id for item in items], [item.title for item in items]
        texts = (prompt or "", *context, *include, *ids, *titles)
        source = (experiment, shares, arm, model, catalog)
        row = (_now(), slate_id, user, *source, prompt, context, include, ids, titles, seconds)
        self._add(self._slates, [row], RECORD_BYTES + TEXT_BYTES * len(texts) + sum(map(len, texts)))

    def events(self, batch: EventBatch) -> bool:
        """Record all of the events or, with the queue full, none."""
        now = _now()
        rows = [(now, event.slate_id, event.item, event.type) for event in batch.events]
        size = sum(RECORD_BYTES + len(event.slate_id) + len(event.item) for event in batch.events)
        return self._add(self._events, rows, size)

    def flush(self) -> None:
        """Write what is waiting. A failure is logged when it begins, and the records wait on."""
        with self._writing:
            try:
                self._key = self._key or self._files.user_key()
                for stream in self._streams:
                    stream.write()
            except Exception as error:  # nothing may end the writer's thread
                if not self.failing:
                    logger.error("events cannot be written", extra={"fields": {"cause": str(error)}})
                self.failing = True
            else:
                if self.failing:
                    logger.info("events are written again", extra={"fields": {"dropped": self.dropped}})
                self.failing = False

    def close(self) -> None:
        """Stop the thread, and write what is left."""
        self._closing = True
        self._wake.set()
        self._thread.join()
        for _ in range(LAST_TRIES):
            if self.waiting:
                self.flush()
        if self.waiting:
            logger.error("events were lost at shutdown", extra={"fields": {"records": self.waiting}})

    def _add(self, stream: Stream, rows: Sequence[Row], size: int) -> bool:
        added = stream.add(rows, size)
        if stream.waiting_bytes >= FILE_BYTES and not self.failing:
            self._wake.set()
        return added

    def _run(self) -> None:
        while not self._closing:
            self._wake.wait(WRITE_EVERY_S)
            self.flush()
            self._wake.clear()

    def _finish_slate(self, row: Row) -> Row:
        at, slate_id, user, experiment, shares, *rest = row
        hashed = user and blake2b(user.encode(), key=self._key, digest_size=HASH_BYTES).hexdigest()
        split = orjson.dumps(dict(shares)) if shares else None
        return (at, slate_id, hashed or None, experiment, split, *rest)


def _now() -> int:
    """Microseconds since 1970."""
    return time.time_ns() // 1_000
