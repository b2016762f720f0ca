"""Tell a file's format from its first bytes, and read it into a sheet."""

import gzip
import re
import zlib
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from dmsg.errors import CatalogError
from dmsg_catalog.reading.files.delimited import read_delimited
from dmsg_catalog.reading.files.feeds import read_feed
from dmsg_catalog.reading.files.header import Naming
from dmsg_catalog.reading.files.parquet import read_parquet
from dmsg_catalog.reading.files.records import read_json
from dmsg_catalog.reading.files.sheet import Room, Sheet, show
from dmsg_catalog.reading.files.workbook import read_workbook

_FORMATS = "CSV, TSV, JSON, JSON Lines, an XML feed, Parquet or xlsx"
_GZIP, _ZIP, _PARQUET, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_XML = re.compile(rb"[\xef\xbb\xbf\xff\xfe\s]*<(\?xml|!|html|rss|feed|table|products|items)", re.IGNORECASE)
_BLOCK = 1 << 20  # bytes
_ASCII_CELLS = re.compile(rb"(?:^|[\t\n\r,;])[\t-~]{2,}[\t\n\r,;]")
_LONE_SIGN = re.compile(rb"(?<=[\t-?])[\x80-\xff](?=[\t-?])")  # with no letter beside it, as in £5


def read_file(path: Path, naming: Naming, encoding: str | None) -> Sheet:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise CatalogError(f"cannot read it: {error.strerror or error}") from error
    room = Room(len(data))
    if data.startswith(_GZIP):
        data = _unzipped(data, room)
    if data.startswith(_PARQUET):
        return read_parquet(data, room)
    if data.startswith(_ZIP):
        return read_workbook(data, naming, room)
    if data.startswith(_OLD_EXCEL):
        raise CatalogError("this is an old or password-protected workbook; save it as a plain xlsx file")
    if _XML.match(data[:1_000].replace(b"\0", b"")):  # UTF-16 has a zero beside each letter
        return read_feed(data, encoding, room)
    text, used = _decoded(data, encoding)
    del data
    sheet = _read_text(text, naming, room)
    used = "ascii" if text.isascii() and not used.startswith("utf") else used
    sheet = replace(sheet, source=f"{sheet.source}, {used}")
    if encoding or used.startswith(("utf", "ascii")):
        return sheet
    note = (
        f"The encoding, {used}, is a guess. If letters look wrong, save as UTF-8 or use the encoding option."
    )
    return replace(sheet, notes=(*sheet.notes, note))


def _unzipped(data: bytes, room: Room) -> bytes:
    unzipped = BytesIO()
    try:
        with gzip.GzipFile(fileobj=BytesIO(data)) as file:
            while unzipped.write(file.read(_BLOCK)):
                room.check(unzipped.tell())
    except (OSError, EOFError, zlib.error) as error:
        raise CatalogError(f"cannot unpack this gzip file: {error}") from error
    return unzipped.getvalue()


def _decoded(data: bytes, encoding: str | None) -> tuple[str, str]:
    import chardet

    if not encoding:
        era = chardet.EncodingEra.MODERN_WEB
        guess = chardet.detect(_telling(data), encoding_era=era, prefer_superset=True, compat_names=False)
        encoding = guess["encoding"]
    if encoding is None:
        raise CatalogError(f"this is not {_FORMATS}; if it is an archive, unpack it first")
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except (UnicodeError, LookupError) as error:
        raise CatalogError(
            f"cannot decode it as {show(encoding)}; save it as UTF-8 or use the encoding option"
        ) from error


def _telling(data: bytes) -> bytes:
    """The cells with words outside ASCII. chardet guesses by language, and codes and prices are in none."""
    return _LONE_SIGN.sub(b" ", _ASCII_CELLS.sub(b" ", data)[:_BLOCK])


def _read_text(text: str, naming: Naming, room: Room) -> Sheet:
    if not text or text.isspace():
        raise CatalogError("the file is empty")
    if re.match(r"\s*```", text):
        raise CatalogError("line 1 is a Markdown code fence; remove it, and the one at the end")
    if re.match(r'\s*(//.*\s+)?(\{|\[\s*([]["{]|$))', text):
        return read_json(text, room)
    return read_delimited(text, naming, room)
