"""Spotify's Million Playlist Dataset. Memory holds one slice; the rest waits in SQLite, on disk."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from html import unescape
from importlib.resources.abc import Traversable
from itertools import islice
from pathlib import Path
from typing import Any

import orjson
from tqdm import tqdm

from dmsg.errors import DataError
from dmsg.training.data.directory import SourceSlate, split_of, write_dataset
from dmsg.training.data.source import open_source

SLICE_NAME = re.compile(r"mpd\.slice\.(\d+)-\d+\.json")
SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -65536;  -- KiB
    CREATE TABLE tracks (
        id TEXT PRIMARY KEY, title TEXT, artist TEXT, album TEXT, duration_ms INT, playlists INT
    ) WITHOUT ROWID;
    CREATE TABLE playlists (split TEXT, prompt TEXT, ids TEXT);
"""
COUNT_TRACK = (
    "INSERT INTO tracks VALUES (?, ?, ?, ?, ?, 1) ON CONFLICT DO UPDATE SET playlists = playlists + 1"
)
KEPT_TRACKS = "SELECT id, title, artist, album, duration_ms FROM tracks WHERE playlists >= ? ORDER BY id"
KEPT_IDS = """
    SELECT tracks.id FROM json_each(?) AS entry CROSS JOIN tracks ON tracks.id = entry.value
    WHERE playlists >= ? ORDER BY entry.key
"""


@dataclass(frozen=True)
class Playlist:
    split: str
    prompt: str
    tracks: dict[str, tuple[str, str, str, str, int]]  # by id, in playing order


def import_mpd(
    location: str, directory: Path, *, limit: int | None = None, min_count: int = 1
) -> dict[str, int]:
    """Import the first `limit` playlists, with the tracks that `min_count` or more train playlists hold."""
    try:
        with open_source(location) as root, closing(sqlite3.connect(directory / "spool.db")) as spool:
            spool.executescript(SCHEMA)
            playlists = (playlist for file in _slices(root, location) for playlist in _read_slice(file))
            for playlist in tqdm(islice(playlists, limit), "Reading", limit, unit=" playlists", disable=None):
                ids = orjson.dumps(list(playlist.tracks)).decode()
                spool.execute(
                    "INSERT INTO playlists VALUES (?, ?, ?)", (playlist.split, playlist.prompt, ids)
                )
                if playlist.split == "train":
                    spool.executemany(COUNT_TRACK, playlist.tracks.values())
            return write_dataset(
                directory,
                ("id", "title", "artist", "album", "duration_ms"),
                spool.execute(KEPT_TRACKS, (min_count,)),
                _kept_slates(spool, min_count),
            )
    except sqlite3.OperationalError as error:
        raise DataError(f"could not use scratch space in {directory.parent}: {error}") from error


def _slices(root: Traversable, location: str) -> list[Traversable]:
    folder = root / "data" if (root / "data").is_dir() else root
    found = {int(match[1]): file for file in folder.iterdir() if (match := SLICE_NAME.fullmatch(file.name))}
    if not found:
        raise DataError(f"{location} has no files named mpd.slice.N-M.json, itself or under data/")
    return [found[first] for first in sorted(found)]


def _read_slice(file: Traversable) -> Iterator[Playlist]:
    where = f"{file}"
    try:
        for number, record in enumerate(orjson.loads(file.read_bytes())["playlists"], 1):
            where = f"{file}, playlist {number}"
            if (playlist := _playlist(record)).prompt:
                yield playlist
    except KeyError as error:
        raise DataError(f"{where}: the field {error} is missing") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise DataError(f"{where}: not in the Million Playlist format: {error}") from error


def _playlist(record: dict[str, Any]) -> Playlist:
    parts = (unescape(text).strip() for text in (record["name"], record.get("description") or ""))
    tracks = {}
    for track in sorted(record["tracks"], key=lambda track: track["pos"]):
        uri, title, artist, album = (
            track[field].strip() for field in ("track_uri", "track_name", "artist_name", "album_name")
        )
        if title:
            tracks[uri] = (uri, title, artist, album, int(track["duration_ms"]))
    return Playlist(split_of(int(record["pid"])), ": ".join(filter(None, parts)), tracks)


def _kept_slates(spool: sqlite3.Connection, min_count: int) -> Iterator[SourceSlate]:
    (total,) = spool.execute("SELECT count(*) FROM playlists").fetchone()
    playlists = spool.execute("SELECT split, prompt, ids FROM playlists ORDER BY rowid")
    for split, prompt, ids in tqdm(playlists, "Writing", total, unit=" playlists", disable=None):
        yield SourceSlate(split, prompt, [kept for (kept,) in spool.execute(KEPT_IDS, (ids, min_count))])
