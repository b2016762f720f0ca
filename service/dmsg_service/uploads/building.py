"""From an upload's bytes to the version being served."""

import asyncio
import re
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from subprocess import PIPE
from typing import Any

import orjson

from dmsg_catalog.replacing import TooManyRemoved
from dmsg_catalog.scratch import full_disk
from dmsg_catalog.space import Progress
from dmsg_catalog.store.versions import Store
from dmsg_service.deployments.live import Live
from dmsg_service.errors import ApiError
from dmsg_service.uploads.worker import ERRORS, TASK, BuildTask, Upload

LONGEST_NAME = 60
LONGEST_LINE = 2**26  # bytes, from the worker
LOGGED_BYTES = 4_000  # of what a worker that died wrote last


async def save(chunks: AsyncIterator[bytes], held: AsyncExitStack) -> int:
    """The descriptor of a file with no name, which lasts as long as `held`."""
    with full_disk("the upload"):
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        held.push_async_callback(asyncio.to_thread, file.close)  # freeing a large file takes a while
        async for chunk in chunks:
            while chunk:  # a write to a disk that is nearly full is cut short
                chunk = chunk[await asyncio.to_thread(file.write, chunk) :]
    return file.fileno()


async def note_edits(live: Live, held: AsyncExitStack) -> str:
    """Have the store note every edit from now on, for `build_upload` to apply on top of the new version."""
    building = (await asyncio.to_thread(live.writable_store)).building()
    journal = await asyncio.to_thread(building.__enter__)
    held.push_async_callback(asyncio.to_thread, building.__exit__, None, None, None)
    return journal


def plain_name(name: str) -> str:
    """Enough of the user's file name for messages and for its suffix, and no way out of a folder."""
    return re.sub(r"[^\w.-]+", "_", name.rpartition("/")[2])[-LONGEST_NAME:].lstrip(".") or "upload"


async def build_upload(live: Live, upload: Upload, journal: str | None, progress: Progress) -> dict[str, Any]:
    """`journal` is None for a dry run."""
    await asyncio.to_thread(live.writable_store)  # it may have gone while the upload waited
    try:
        built = await _in_worker(_task(live, upload), progress)
    except TooManyRemoved as error:
        raise ApiError(409, "too_many_removed", str(error)) from None
    if journal is None:
        return {"dry_run": True, **built}
    not_applied: list[str] = []

    def activate(store: Store) -> None:
        not_applied.extend(store.finish(journal, built["version"], live.current.model.space)[1])

    progress("activating", 0, 0)
    info = await asyncio.to_thread(live.change, activate)
    details = {name: built[name] for name in ("report", "warnings", "reading", "changes")}
    return {"catalog": info, **details, "not_applied": not_applied}


def _task(live: Live, upload: Upload) -> BuildTask:
    serving = live.current
    packages = {serving.model.space.id: serving.lineup.model}
    for package in serving.lineup.packages:
        packages.setdefault(package.space, package)
    models = [live.models.address(live.store, package) for package in packages.values()]
    return BuildTask(
        upload, live.store.location, models, serving.model.space.latent_dim, live.models.encoder, live.dropped
    )


async def _in_worker(task: BuildTask, progress: Progress) -> dict[str, Any]:
    message: dict[str, Any] = {}
    with tempfile.TemporaryFile() as stderr:
        # -P keeps the working directory's modules from being imported. A session of its own spares the
        # worker the terminal's Ctrl-C, so that the drain decides when it stops.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "dmsg_service.uploads.worker"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=stderr,
            pass_fds=[task.upload.descriptor],
            limit=LONGEST_LINE,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(TASK.dump_json(task))
            process.stdin.close()
            async for line in process.stdout:
                message = orjson.loads(line)
                if "stage" not in message:
                    break
                progress(message["stage"], message["done"], message["total"])
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            status = await process.wait()
        if "error" in message:
            raise ERRORS[message["kind"]](message["error"])
        if "result" not in message:
            stderr.seek(0)
            raise RuntimeError(f"the worker ended with status {status}: {stderr.read()[-LOGGED_BYTES:]!r}")
    return dict(message["result"])
