"""The process that builds one upload into a catalog version, which it leaves for the service to activate.

In the service itself a build would hold the GIL, keep its memory, and take the service along if it ran out.
It reads a `BuildTask` from stdin, and writes a JSON object a line: progress, then the result or an error.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import orjson
from pydantic import TypeAdapter

from dmsg.errors import CatalogError, StoreError
from dmsg.inference.model import load_model
from dmsg_catalog.build import check_latents
from dmsg_catalog.reading import Columns, key
from dmsg_catalog.replacing import Replacement, TooManyRemoved, read_replacement
from dmsg_catalog.scratch import DiskFull, full_disk, scratch_folder
from dmsg_catalog.store.versions import Store
from dmsg_service.process import priority

# The narrowest first.
ERRORS = {kind.__name__: kind for kind in (TooManyRemoved, DiskFull, StoreError, CatalogError)}


@dataclass(frozen=True)
class Upload:
    descriptor: int  # of a file with no name, which no kill can leave behind
    name: str
    columns: Columns
    dry_run: bool
    force: bool


@dataclass(frozen=True)
class BuildTask:
    upload: Upload
    store: str
    models: list[str]  # where a package is for each item space being served
    latent_dim: int  # of the first
    encoder: Path | None
    dropped: tuple[str, ...]  # the service's own --drop-column


TASK = TypeAdapter(BuildTask)


def say(**message: Any) -> None:
    print(orjson.dumps(message).decode(), flush=True)


def progress(stage: str, done: int, total: int) -> None:
    say(stage=stage, done=done, total=total)


def build(task: BuildTask) -> None:
    upload, store = task.upload, Store(task.store)
    progress("reading", 0, 0)
    # Before the slow reading: a change of model meanwhile takes the old package out of the store.
    packages = [] if upload.dry_run else task.models
    spaces = [load_model(path, device="cpu", encoder=task.encoder).space for path in packages]
    with _named(upload) as file:
        replacement = _read(store, file, upload.columns, task.dropped)
    check_latents(replacement.latents, task.latent_dim)
    if not upload.dry_run:
        if not upload.force:
            replacement.refuse_a_large_loss("force=true")
        replacement.add_to(store, spaces, progress)
    report = replacement.report
    lines = {"report": report.lines(), "warnings": report.warnings()}
    for_people = {name: list(map(_as_query, texts)) for name, texts in lines.items()}
    say(result={**replacement.preview(), **for_people, "reading": report})


@contextmanager
def _named(upload: Upload) -> Iterator[Path]:
    with scratch_folder() as folder:
        file = folder / upload.name
        if sys.platform == "linux":
            file.symlink_to(f"/dev/fd/{upload.descriptor}")
        else:  # where all who open /dev/fd share one offset
            with os.fdopen(upload.descriptor, "rb") as source, file.open("wb") as copy:
                source.seek(0)
                shutil.copyfileobj(source, copy)
        yield file


def _read(store: Store, file: Path, columns: Columns, dropped: tuple[str, ...]) -> Replacement:
    """Naming a column that a file lacks is an error, so only a first reading tells which to drop."""
    replacement = read_replacement(store, file, columns)
    published = [name for name in replacement.report.attributes if key(name) in map(key, dropped)]
    if not published:
        return replacement
    del replacement
    keep = tuple(name for name in columns.keep if key(name) not in map(key, published))
    return read_replacement(store, file, replace(columns, keep=keep, drop=(*columns.drop, *published)))


def _as_query(message: str) -> str:
    """The reader's remedies name options, which are query parameters here."""
    return re.sub(r"\bthe (\w+)-column option\b", r"the \1_column option", message)


if __name__ == "__main__":
    priority.step_back(priority.BUILDS)
    try:
        with full_disk("the upload"):
            build(TASK.validate_json(sys.stdin.buffer.read()))
    except CatalogError as error:
        kind = next(name for name, kind in ERRORS.items() if isinstance(error, kind))
        say(error=_as_query(str(error)), kind=kind)
