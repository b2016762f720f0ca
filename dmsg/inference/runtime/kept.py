"""What is worked out once for a machine and kept in the user's cache folder: graphs and measurements."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from platformdirs import user_cache_path
from xxhash import xxh3_64_digest

from dmsg.inference.package.manifest import digest

CHECKSUM_BYTES = 8


def kept(recipe: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gives. `recipe` names all that shapes it, with a version number for its format.

    A damaged copy is made again. Where the folder cannot be written, it is made at every start.
    """
    path = user_cache_path("dmsg") / "derived" / digest(recipe.encode())
    with suppress(OSError), path.open("rb") as file:
        checksum, content = file.read(CHECKSUM_BYTES), file.read()
        if checksum == xxh3_64_digest(content):
            return content
    content = make()
    with suppress(OSError):
        _replace(path, xxh3_64_digest(content) + content)
    return content


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{token_hex(4)}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
