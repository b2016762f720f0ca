"""A public data set's files, wherever they are: a folder, a zip, or the URL of either."""

import csv
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from http.client import HTTPException
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.error import HTTPError
from urllib.request import urlopen

from tqdm import tqdm

from dmsg.errors import DataError

TIMEOUT_S = 60


@contextmanager
def open_source(location: str, names: Sequence[str] = ()) -> Iterator[Traversable]:
    """The data set's top folder. `names` are the files that it must hold, and that a folder's URL gives."""
    with ExitStack() as stack:
        path = Path(location)
        if location.startswith(("http://", "https://")):
            path = _download(location, names, Path(stack.enter_context(TemporaryDirectory())))
        if not path.exists():
            raise DataError(f"{location} does not exist")
        try:
            root: Traversable = path
            if not path.is_dir():
                root = zipfile.Path(stack.enter_context(zipfile.ZipFile(path)))
                entries = [entry for entry in root.iterdir() if entry.name != "__MACOSX"]
                if len(entries) == 1 and entries[0].is_dir() and not (names and (root / names[0]).is_file()):
                    root = entries[0]  # a zipped folder
            for name in names:
                if not (root / name).is_file():
                    raise DataError(
                        f"{location} has no {name}: --from names the data set's top folder or zip"
                    )
            yield root
        except (zipfile.BadZipFile, zlib.error) as error:
            raise DataError(f"{location} is neither a folder nor a whole zip file: {error}") from error


def _download(url: str, names: Sequence[str], folder: Path) -> Path:
    zipped = url.endswith(".zip")
    wanted = {"source.zip": url} if zipped else {name: f"{url.rstrip('/')}/{name}" for name in names}
    for name, address in tqdm(wanted.items(), desc="Downloading", unit="file", disable=None, leave=False):
        try:
            with urlopen(address, timeout=TIMEOUT_S) as reply:
                content = reply.read()  # raises if the body is cut short
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, HTTPError):
                error.close()  # it holds the connection
            raise DataError(
                f"could not download {address}: {error}. Fetch the data set yourself and name it with --from"
            ) from error
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder / "source.zip" if zipped else folder


def read_table(
    file: Traversable,
    columns: dict[str, Callable[[str], Any]],
    *,
    tabs: bool = False,
    encoding: str = "utf-8-sig",
) -> Iterator[tuple[Any, ...]]:
    """The named columns of a CSV or unquoted TSV file, each value passed through its column's parser."""
    with file.open("r", encoding=encoding) as text:
        reader = csv.reader(text, delimiter="\t", quoting=csv.QUOTE_NONE) if tabs else csv.reader(text)
        try:
            header = next(reader, [])
            if missing := [name for name in columns if name not in header]:
                raise DataError(f"{file} has no column {missing[0]!r}")
            parsers = [(header.index(name), parse) for name, parse in columns.items()]
            for row in filter(None, reader):
                if len(row) != len(header):
                    raise ValueError(f"{len(row)} fields where the header has {len(header)}")
                yield tuple(parse(row[index]) for index, parse in parsers)
        except UnicodeDecodeError as error:
            raise DataError(f"{file} is not UTF-8: {error.reason}") from error
        except (ValueError, csv.Error) as error:
            raise DataError(f"{file}, line {reader.line_num}: {error}") from error
        except KeyError as error:
            raise DataError(f"{file}, line {reader.line_num}: unknown id {error}") from error
