"""The process that builds one upload into a catalog version, which it leaves for the service to activate.

In the service itself a build would hold the GIL, keep its memory, and take the service along if it ran out.
It reads a `BuildTask` from stdin, and writes a JSON object a line: progress, then the result or an error.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
from pydantic import TypeAdapter

from dmsg.errors import CatalogError, StoreError
from dmsg.inference.model import load_model
from dmsg_catalog.build import checked_records
from dmsg_catalog.reading import Columns, read_items
from dmsg_catalog.replacing import TooManyRemoved, is_sample, preview
from dmsg_catalog.scratch import scratch_folder
from dmsg_catalog.store.versions import Store
from dmsg_service.process import priority

ERRORS = {kind.__name__: kind for kind in (TooManyRemoved, StoreError, CatalogError)}  # the narrowest first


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


TASK = TypeAdapter(BuildTask)


def say(**message: Any) -> None:
    print(orjson.dumps(message).decode(), flush=True)


def progress(stage: str, done: int, total: int) -> None:
    say(stage=stage, done=done, total=total)


def build(task: BuildTask) -> None:
    upload, store = task.upload, Store(task.store)
    progress("reading", 0, 0)
    with scratch_folder() as folder:
        file = folder / upload.name
        file.symlink_to(f"/dev/fd/{upload.descriptor}")
        (items, report), sample = read_items(file, upload.columns), is_sample(file)
    records = checked_records(items, task.latent_dim)
    outlook = preview(store, records)
    if not upload.dry_run:
        if not upload.force:
            outlook.refuse_a_large_loss("force=true")
        first, *others = (load_model(path, device="cpu", encoder=task.encoder).space for path in task.models)
        store.add(records, items.latents, first, progress, sample=sample)
        for space in others:
            store.open(space, outlook.version, progress, mend=True)
    say(result={**vars(outlook), "report": report.lines(), "reading": report})


if __name__ == "__main__":
    priority.step_back(priority.BUILDS)
    try:
        build(TASK.validate_json(sys.stdin.buffer.read()))
    except CatalogError as error:
        say(error=str(error), kind=next(name for name, kind in ERRORS.items() if isinstance(error, kind)))
