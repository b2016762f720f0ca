"""Reading the catalog's state, and the admin routes that change it."""

import asyncio
from collections.abc import AsyncIterator
from itertools import compress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.datastructures import UploadFile

from dmsg.errors import CatalogError, RequestError, StoreError
from dmsg_catalog.reading import Columns
from dmsg_catalog.store.versions import Store
from dmsg_service.errors import ApiError, json_reply
from dmsg_service.http.guards import json_body, limited, require_secret
from dmsg_service.http.schemas import (
    ADMIN_TOKEN,
    API_KEY,
    Build,
    BuiltCatalog,
    CatalogInfo,
    Edit,
    EditedCatalog,
    errors,
    json_request,
)
from dmsg_service.settings import MAX_EDIT_BODY, MB
from dmsg_service.state import Running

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


class UploadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `drop_column` would publish that column

    filename: str = Field("", description="Names the file in messages. The format is told from the content.")
    id_column: str = Field("", description="Default: found by its name.")
    title_column: str = Field("", description="Default: found by its name.")
    keep_column: list[str] = Field([], description="Attributes to publish although they look internal.")
    drop_column: list[str] = Field([], description="Attributes to leave out.")
    encoding: str = Field("", pattern=r"^[A-Za-z0-9_-]*$", description="Of a text file. Default: detected.")
    wait: float = Field(20, ge=0, le=3600, description="Seconds to wait for the build before answering 202.")

    def columns(self) -> Columns:
        keep, drop = tuple(self.keep_column), tuple(self.drop_column)
        return Columns(self.id_column or None, self.title_column or None, keep, drop, self.encoding or None)


async def require_admin(request: Request, service: Running) -> None:
    if service.settings.admin_token is None:
        raise ApiError(403, "admin_off", "the admin routes are off: start the service with --admin-token")
    require_secret(request, "admin token", service.settings.admin_token)


router = APIRouter(tags=["catalog"])
admin = APIRouter(tags=["catalog"], dependencies=[Depends(require_admin)], responses=errors(401, 403))


@router.get("/catalog", response_model=CatalogInfo, responses=errors(401), openapi_extra=API_KEY)
def describe_catalog(request: Request, service: Running) -> Any:
    """The version being served. Where there is an API key, it takes that or the admin token."""
    if service.settings.api_key:
        require_secret(request, "API key", service.settings.api_key, service.settings.admin_token)
    return service.catalog.info()


@admin.put(
    "/catalog",
    response_model=BuiltCatalog,
    responses={202: {"model": Build}, **errors(400, 408, 409, 413, 422, 429, 503, 507)},
    openapi_extra={**ADMIN_TOKEN, "requestBody": UPLOAD_BODY},
)
async def replace_catalog(
    request: Request, service: Running, options: Annotated[UploadOptions, Query()]
) -> Any:
    """Build a file into a new version: 200 once it is served, or 202 with a build to poll."""
    request = limited(request, service.settings.max_upload_mb * MB)
    columns, request_id = options.columns(), request.scope["request_id"]
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=1, max_fields=10) as form:
            if list(form) != ["file"] or not isinstance(file := form["file"], UploadFile):
                raise RequestError("file", "send one part, a file named `file`; options go in the query")
            name = options.filename or file.filename or ""
            upload = await service.builds.add(_chunks(file), name, columns, request_id)
    else:
        upload = await service.builds.add(request.stream(), options.filename, columns, request_id)
    await asyncio.wait([upload.done], timeout=options.wait)
    if not upload.done.done():
        location = {"Location": f"/catalog/builds/{upload.build.build}"}
        return json_reply(upload.build.model_dump(), 202, location)
    if failure := upload.done.result():
        return failure.reply(request_id)
    return {**upload.build.model_dump()["catalog"], "report": upload.build.report}


async def _chunks(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(MB):
        yield chunk


@admin.get("/catalog/builds/{build}", responses=errors(404, 422), openapi_extra=ADMIN_TOKEN)
async def describe_build(build: str, service: Running) -> Build:
    """An upload's progress, until its state is `active` or `failed`."""
    return service.builds.get(build)


@admin.patch(
    "/catalog/items",
    response_model=EditedCatalog,
    responses=errors(408, 409, 413, 422, 503),
    openapi_extra={**ADMIN_TOKEN, **json_request(Edit)},
)
async def edit_items(request: Request, service: Running) -> Any:
    """Add, change and remove items. Once it answers 200, the change is stored and is being served."""
    edit = Edit.model_validate_json(await json_body(request, MAX_EDIT_BODY))
    space, not_found = service.model.space, list[str]()

    def write(store: Store) -> None:
        not_found.extend(compress(edit.remove, store.open(space).rows(edit.remove) < 0))
        store.edit(edit.upsert, edit.remove, space)

    return {**await asyncio.to_thread(service.catalog.change, write), "not_found": not_found}


@admin.post(
    "/catalog/rollback", response_model=CatalogInfo, responses=errors(409, 503), openapi_extra=ADMIN_TOKEN
)
async def roll_back(service: Running) -> Any:
    """Serve the version that was active before this one."""
    if not service.catalog.stored:
        raise ApiError(
            409, "cannot_roll_back", "the catalog has not been changed, so there is no earlier version"
        )
    try:
        return await asyncio.to_thread(
            service.catalog.change, lambda store: store.rollback(service.model.space)
        )
    except StoreError:
        raise
    except CatalogError as error:
        raise ApiError(409, "cannot_roll_back", str(error)) from error
