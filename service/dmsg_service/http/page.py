"""Serves the playground's files."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from starlette.responses import FileResponse

FOLDER = Path(__file__).parents[1] / "playground"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@router.api_route("/", methods=["GET", "HEAD"])
def index() -> FileResponse:
    return static("index.html")


@router.api_route("/static/{name}", methods=["GET", "HEAD"])
def static(name: str) -> FileResponse:
    for path in FOLDER.iterdir():
        if path.name == name and path.is_file():
            return FileResponse(path, headers=HEADERS)
    raise HTTPException(404)
