"""Uploaded catalog files, built one at a time and in order, and what became of them."""

import asyncio
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any

import orjson

from dmsg.errors import CatalogError, StoreError
from dmsg_catalog.reading import Columns
from dmsg_service.deployments.live_catalog import LiveCatalog
from dmsg_service.deployments.worker import TASK, BuildTask, Package
from dmsg_service.errors import ApiError, api_error
from dmsg_service.http.schemas import Build, CatalogInfo, ErrorDetail

MAX_PENDING = 4  # uploads on disk at once
REMEMBERED = 100  # builds


@dataclass
class Upload:
    build: Build
    done: asyncio.Task[ApiError | None]


class Builds:
    def __init__(self, catalog: LiveCatalog, package: Package) -> None:
        self._catalog, self._package = catalog, package
        self._uploads: dict[str, Upload] = {}
        self._pending = 0
        self._turn = asyncio.Lock()

    def get(self, build: str) -> Build:
        if build not in self._uploads:
            raise ApiError(
                404, "not_found", "this replica knows no such build; see GET /catalog for the result"
            )
        return self._uploads[build].build

    async def add(self, chunks: AsyncIterator[bytes], name: str, columns: Columns, request_id: str) -> Upload:
        """Save a file, and queue its build, which goes on whether or not the client waits."""
        if self._pending >= MAX_PENDING:
            message = f"{MAX_PENDING} uploads are being built already"
            raise ApiError(429, "overloaded", message, headers={"Retry-After": "5"})
        file = Path(tempfile.mkdtemp(prefix="dmsg-upload-")) / _plain_name(name)
        self._pending += 1
        try:
            await _save(chunks, file)
        except BaseException:
            self._discard(file)
            raise
        build = Build(build=secrets.token_hex(8))
        upload = Upload(build, asyncio.create_task(self._run(build, file, columns, request_id)))
        upload.done.add_done_callback(lambda _: self._discard(file))
        self._uploads[build.build] = upload
        if len(self._uploads) > REMEMBERED:
            del self._uploads[next(iter(self._uploads))]
        return upload

    async def stop(self) -> None:
        tasks = [upload.done for upload in self._uploads.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _discard(self, file: Path) -> None:
        self._pending -= 1
        shutil.rmtree(file.parent, ignore_errors=True)

    async def _run(self, build: Build, file: Path, columns: Columns, request_id: str) -> ApiError | None:
        try:
            async with self._turn:
                build.state, build.stage = "building", "starting"
                store = await asyncio.to_thread(self._catalog.writable_store)
                built = await _build(BuildTask(file, columns, store.location, self._package), build)
                build.stage, build.done, build.total = "activating", 0, 0
                info = await asyncio.to_thread(self._catalog.change, lambda to: to.activate(built["version"]))
        except Exception as error:
            failure = api_error(error, request_id)
            build.state, build.error = "failed", ErrorDetail(**failure.detail(request_id))
            return failure
        build.state, build.stage, build.catalog, build.report = (
            "active",
            None,
            CatalogInfo(**info),
            built["report"],
        )
        return None


def _plain_name(name: str) -> str:
    """Enough of the user's file name for messages and for its suffix, and no way out of the folder."""
    return re.sub(r"[^\w.-]+", "_", name.rpartition("/")[2])[-60:].lstrip(".") or "upload"


def _as_query(message: str) -> str:
    """The reader's remedies name options of the command line, which are query parameters here."""
    return re.sub(
        r"--((?:id|title|keep|drop)-column|encoding)\b", lambda it: it[1].replace("-", "_"), message
    )


async def _save(chunks: AsyncIterator[bytes], file: Path) -> None:
    try:
        with file.open("wb") as stream:
            async for chunk in chunks:
                await asyncio.to_thread(stream.write, chunk)
    except OSError as error:
        raise ApiError(507, "no_space", f"cannot save the upload: {error.strerror}") from error


async def _build(task: BuildTask, build: Build) -> dict[str, Any]:
    """Run the builder, copying its progress into `build`. Returns its last message."""
    message: dict[str, Any] = {}
    with tempfile.TemporaryFile() as stderr:
        # -P keeps the working directory's modules from being imported. A session of its own spares the
        # worker the terminal's Ctrl-C, so that the drain decides when it stops.
        command = (sys.executable, "-P", "-m", "dmsg_service.deployments.worker")
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=stderr, limit=2**26, start_new_session=True
        )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(TASK.dump_json(task))
            process.stdin.close()
            async for line in process.stdout:
                message = orjson.loads(line)
                if "stage" not in message:
                    break
                build.stage, build.done, build.total = message["stage"], message["done"], message["total"]
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            status = await process.wait()
        if "error" in message:
            raise (StoreError if message["store"] else CatalogError)(_as_query(message["error"]))
        if "version" not in message:
            stderr.seek(0)
            raise RuntimeError(f"the builder ended with status {status}: {stderr.read()[-4000:]!r}")
    return message
