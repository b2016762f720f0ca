"""The process that builds one upload into a catalog version, which it leaves for the service to activate.

In the service itself a build would hold the GIL, keep its memory, and take the service along if it ran out.
It reads a `BuildTask` from stdin, and writes a JSON object a line: progress, then the version or an error.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
from pydantic import TypeAdapter

from dmsg.errors import CatalogError, StoreError
from dmsg.inference.model import load_model
from dmsg_catalog.reading import Columns, read_items
from dmsg_catalog.store.versions import Store
from dmsg_service.process import priority


@dataclass(frozen=True)
class Package:
    """Where the model is, for the builder to load its own copy."""

    path: Path
    encoder: Path | None
    space: str  # the id of the item space being served


@dataclass(frozen=True)
class BuildTask:
    file: Path
    columns: Columns
    store: str
    package: Package


TASK = TypeAdapter(BuildTask)


def say(**message: Any) -> None:
    print(orjson.dumps(message).decode(), flush=True)


def build(task: BuildTask) -> None:
    say(stage="reading", done=0, total=0)
    items, report = read_items(task.file, task.columns)
    task.file.unlink()  # freeing a large file takes a while, which the service's event loop cannot spare
    space = load_model(task.package.path, device="cpu", encoder=task.package.encoder).space
    if space.id != task.package.space:
        raise CatalogError(
            f"the model in {task.package.path} has changed since the service started: restart it"
        )
    built = Store(task.store).build(
        items,
        space,
        activate=False,
        progress=lambda stage, done, total: say(stage=stage, done=done, total=total),
    )
    say(version=built.version, report=report.lines())


if __name__ == "__main__":
    priority.step_back(priority.BUILDS)
    try:
        build(TASK.validate_json(sys.stdin.buffer.read()))
    except CatalogError as error:
        say(error=str(error), store=isinstance(error, StoreError))
