"""Reading the catalog, and changing it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial
from itertools import compress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from starlette.datastructures import UploadFile

from dmsg.errors import CatalogError, RequestError, StoreError
from dmsg_catalog.scratch import full_disk
from dmsg_catalog.store.versions import Store
from dmsg_service.errors import ApiError
from dmsg_service.http.admin import bodies
from dmsg_service.http.admin.access import admin_router, require_reader
from dmsg_service.http.admin.builds import unless_done
from dmsg_service.http.guards import json_body, limited
from dmsg_service.http.schemas import ADMIN_TOKEN, API_KEY, errors, json_request
from dmsg_service.settings import MAX_EDIT_BODY, MB
from dmsg_service.state import Running
from dmsg_service.uploads.building import build_upload, note_edits, plain_name, save
from dmsg_service.uploads.worker import Upload

FILE = {"type": "string", "format": "binary"}
UPLOAD_BODY = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": FILE},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": FILE}, "required": ["file"]}
        },
    },
}

reading = APIRouter(tags=["catalog"], dependencies=[Depends(require_reader)], responses=errors(401))
router = admin_router("catalog")


@reading.get("/catalog", response_model=bodies.CatalogInfo, openapi_extra=API_KEY)
def describe_catalog(service: Running) -> Any:
    """The version being served. Where there is an API key, it takes that or the admin token."""
    return service.live.info()


@reading.get(
    "/catalog/items/{id:path}",
    response_model=bodies.ProductInfo,
    responses=errors(404, 422),
    openapi_extra=API_KEY,
)
def describe_item(id: str, service: Running) -> Any:
    """A product, by its own id or a variant's, whether or not it is for sale."""
    product = service.live.current.catalog.product(id)
    if product is None:
        raise ApiError(404, "not_found", "the catalog has no item with that id")
    return product


@router.put(
    "/catalog",
    response_model=bodies.BuiltCatalog | bodies.PreviewedCatalog,
    responses={202: {"model": bodies.BuildInfo}, **errors(400, 408, 409, 413, 422, 429, 503, 507)},
    openapi_extra={**ADMIN_TOKEN, "requestBody": UPLOAD_BODY},
)
async def replace_catalog(
    request: Request, service: Running, options: Annotated[bodies.UploadOptions, Query()]
) -> Any:
    """Build a file into a new version: 200 once it is served, or 202 with a build to poll."""
    request, columns = limited(request, service.settings.max_upload_mb * MB), options.columns()
    async with AsyncExitStack() as held:
        held.enter_context(service.builds.place("catalog"))
        journal = None if options.dry_run else await note_edits(service.live, held)
        descriptor, name = await _receive_file(request, held)
        name = plain_name(options.filename or name)
        upload = Upload(descriptor, name, columns, options.dry_run, options.force)
        work = partial(build_upload, service.live, upload, journal)
        build = service.builds.start("catalog", work, held, request.scope["request_id"])
    if reply := await unless_done(build, options.wait):
        return reply
    details = dict(build.result)
    return details.pop("catalog", {}) | details


async def _receive_file(request: Request, held: AsyncExitStack) -> tuple[int, str]:
    """The saved file's descriptor, and the name that it was sent under."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await save(request.stream(), held), ""
    with full_disk("the upload"):  # the form's parser saves a copy of its own
        async with request.form(max_files=1, max_fields=10) as form:
            if list(form) != ["file"] or not isinstance(file := form["file"], UploadFile):
                raise RequestError("file", "send one part, a file named `file`; options go in the query")
            return await save(_chunks(file), held), file.filename or ""


async def _chunks(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(MB):
        yield chunk


@router.patch(
    "/catalog/items",
    response_model=bodies.EditedCatalog,
    responses=errors(408, 409, 413, 422, 503, 507),
    openapi_extra={**ADMIN_TOKEN, **json_request(bodies.EditBody)},
)
async def edit_items(request: Request, service: Running) -> Any:
    """Add, change and remove items. Once it answers 200, the change is stored and is being served."""
    edit = bodies.EditBody.model_validate_json(await json_body(request, MAX_EDIT_BODY))
    not_found: list[str] = []

    def write(store: Store) -> None:
        space = service.live.current.model.space
        not_found.extend(compress(edit.remove, store.open(space).rows(edit.remove) < 0))
        store.edit(edit.upsert, edit.remove, space)

    return {**await asyncio.to_thread(service.live.change, write), "not_found": not_found}


@router.post(
    "/catalog/rollback",
    response_model=bodies.CatalogInfo,
    responses=errors(409, 422, 503, 507),
    openapi_extra=ADMIN_TOKEN,
)
async def roll_back(
    request: Request, service: Running, options: Annotated[bodies.RollbackOptions, Query()]
) -> Any:
    """Serve the version that was active before this one."""
    if await json_body(request, MB) not in (b"", b"{}"):  # a version named there would be passed over
        raise RequestError("body", "must be empty: name the version to leave in the query, as `from`")
    if not service.live.stored:
        message = "the catalog has not been changed, so there is no earlier version"
        raise ApiError(409, "cannot_roll_back", message)

    def write(store: Store) -> None:
        store.rollback(service.live.current.model.space, leaving=options.leaving)

    try:
        return await asyncio.to_thread(service.live.change, write)
    except StoreError:
        raise
    except CatalogError as error:
        raise ApiError(409, "cannot_roll_back", str(error)) from error
