"""HetRec 2011's Last.fm data: a slate is the artists that one listener gave one tag, which is its prompt."""

from collections import defaultdict
from pathlib import Path

from dmsg.training.data.directory import SourceSlate, split_of, write_dataset
from dmsg.training.data.source import open_source, read_table

UPSTREAM = "https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip"
FILES = ("artists.dat", "tags.dat", "user_taggedartists.dat")
MIN_ARTISTS = 5


def import_lastfm(location: str, directory: Path) -> dict[str, int]:
    with open_source(location, FILES) as root:
        names = dict(read_table(root / "artists.dat", {"id": int, "name": str}, tabs=True))
        tags = dict(
            read_table(root / "tags.dat", {"tagID": int, "tagValue": str}, tabs=True, encoding="latin-1")
        )
        columns = dict.fromkeys(("year", "month", "day", "userID", "tagID", "artistID"), int)
        events = list(read_table(root / "user_taggedartists.dat", {**columns}, tabs=True))

    tagged = defaultdict(list)
    for *_, user, tag, artist in sorted(events, key=lambda event: event[:3]):
        if artist in names and tag in tags:
            tagged[user, tag].append(artist)
    lists = [
        (split_of(user), tags[tag], artists)
        for (user, tag), artists in sorted(tagged.items())
        if len(artists) >= MIN_ARTISTS
    ]
    # A name says nothing of the music, so an artist in no train list can be neither learned nor judged.
    known = {artist for split, _, artists in lists if split == "train" for artist in artists}
    return write_dataset(
        directory,
        ("id", "title"),
        ((artist, names[artist]) for artist in sorted(known)),
        (SourceSlate(split, tag, [str(a) for a in artists if a in known]) for split, tag, artists in lists),
    )
