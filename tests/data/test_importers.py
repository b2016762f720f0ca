import csv
import json
import shutil
import tracemalloc
from pathlib import Path

import pytest

from dmsg.training.data.directory import read_dataset


def items(out):
    with (out / "items.csv").open(encoding="utf-8", newline="") as file:
        return [tuple(row) for row in csv.reader(file)]


def slates(out, split):
    lines = (out / f"{split}.jsonl").read_bytes().splitlines()
    return [(record["prompt"], record["items"]) for record in map(json.loads, lines)]


def zipped(folder, *, with_top_folder=False):
    root, base = (folder.parent, folder.name) if with_top_folder else (folder, ".")
    return Path(shutil.make_archive(str(folder), "zip", root, base))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def bundles(tmp_path):
    tables = {
        "item_titles": 'item ID,titles\n1,"Hat, wool"\n2,Scarf\n',
        "item_categories": 'item ID,categories\n2,[[]]\n1,"[[Wear,Hats],[Wear,Hats, Caps & More,Wool]]"\n',
        "bundle_item": "bundle ID,item ID\n7,2\n7,1\n18,1\n29,2\n30,1\n",
        "bundle_intent": "bundle ID,intent\n7,winter \n18,heads\n29,necks\n30, \n",
    }
    for domain in ("clothing", "electronic", "food"):
        (folder := tmp_path / "upstream" / "dataset" / domain).mkdir(parents=True)
        for name, text in tables.items():
            (folder / f"{name}.csv").write_text(text)
    return tmp_path / "upstream"


@pytest.mark.parametrize("form", ["folder", "zip", "zipped folder", "url", "url of zip"])
def test_bundlerec(dmsg_data, bundles, served, out, form):
    archive = zipped(bundles, with_top_folder=form == "zipped folder")
    sources = {"folder": bundles, "url": f"{served}/upstream", "url of zip": f"{served}/upstream.zip"}
    result = dmsg_data("bundlerec", "--from", sources.get(form, archive), "--out", out)
    assert result.output == f"{out}: 6 items; slates: 3 train, 3 validation, 3 test\n"
    assert items(out)[:3] == [
        ("id", "title", "judged_as", "domain"),
        ("clothing-1", "Hat, wool", "Wear > Hats, Caps & More > Wool", "clothing"),
        ("clothing-2", "Scarf", "Uncategorised", "clothing"),
    ]
    assert slates(out, "train")[2] == ("winter", ["food-2", "food-1"])
    assert slates(out, "validation")[0] == ("heads", ["clothing-1"])
    assert slates(out, "test")[1] == ("necks", ["electronic-2"])
    dataset = read_dataset(out)  # the category judges slates, so no model may see it
    assert dataset.items.table["text"] == dataset.items.table["title"]
    assert len(set(dataset.categories)) == 2


@pytest.mark.parametrize(("path", "cause"), [("/nowhere", "404"), ("/cut/upstream", "IncompleteRead")])
def test_a_failed_download_leaves_nothing(dmsg_data, bundles, served, out, path, cause):
    result = dmsg_data("bundlerec", "--from", served + path, "--out", out)
    assert result.exit_code == 1
    assert cause in result.output and "--from" in result.output
    assert not out.exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"bundle ID,item ID\n7,2\n7,99\n", "bundle_item.csv, line 3: unknown id '99'"),
        (b"bundle ID,item ID\nseven,2\n", "bundle_item.csv, line 2"),
        (b"bundle ID,item ID\n7\n", "bundle_item.csv, line 2: 1 fields"),
        (b"bundle,item\n", "has no column 'bundle ID'"),
        (b"\xff\xfe", "is not UTF-8"),
    ],
)
def test_a_damaged_source_is_named(dmsg_data, bundles, out, content, cause):
    (bundles / "dataset/food/bundle_item.csv").write_bytes(content)
    result = dmsg_data("bundlerec", "--from", bundles, "--out", out)
    assert result.exit_code == 1
    assert cause in result.output


def test_the_wrong_source_is_named(dmsg_data, bundles, out):
    archive = zipped(bundles)
    archive.write_bytes(archive.read_bytes()[:-30])
    assert "nor a whole zip" in dmsg_data("bundlerec", "--from", archive, "--out", out).output
    assert "does not exist" in dmsg_data("bundlerec", "--from", bundles / "x", "--out", out).output
    assert "has no artists.dat" in dmsg_data("lastfm", "--from", bundles, "--out", out).output
    assert "has no files named mpd.slice" in dmsg_data("mpd", "--from", bundles, "--out", out).output


@pytest.mark.parametrize("as_zip", [False, True])
def test_lastfm(dmsg_data, tmp_path, out, as_zip):
    (folder := tmp_path / "lastfm").mkdir()
    names = ['"Odd" Al', "Björn", "NA", "D", "E", "Only held out"]
    artists = "".join(f"{number}\t{name}\r\n" for number, name in enumerate(names, 1))
    (folder / "artists.dat").write_bytes(f"id\tname\r\n{artists}".encode())
    (folder / "tags.dat").write_bytes("tagID\ttagValue\n1\tfrançais\n2\trock\n".encode("latin-1"))
    lists = {(10, 1): [1, 2, 3, 4, 5], (10, 2): [1, 2, 3, 6, 99], (18, 2): [6, 4, 3, 2, 1]}
    events = [
        f"{user}\t{artist}\t{tag}\t1\t{12 - place}\t2009\n"
        for (user, tag), members in lists.items()
        for place, artist in enumerate(members)
    ]
    (folder / "user_taggedartists.dat").write_text(
        "userID\tartistID\ttagID\tday\tmonth\tyear\n" + "".join(events)
    )

    assert dmsg_data("lastfm", "--from", zipped(folder) if as_zip else folder, "--out", out).exit_code == 0
    assert [title for _, title in items(out)[1:]] == names[:5]
    assert slates(out, "train") == [("français", ["5", "4", "3", "2", "1"])]
    assert slates(out, "validation") == [("rock", ["1", "2", "3", "4"])]


def playlist(pid, tracks, name="mix", **more):
    entries = [
        {
            "pos": pos,
            "track_uri": f"t{track}",
            "track_name": f"Song {track}",
            "artist_name": "Band",
            "album_name": "LP",
            "duration_ms": 1000,
        }
        for pos, track in enumerate(tracks)
    ]
    return {"pid": pid, "name": name, "tracks": entries[::-1], **more}


def write_slices(folder, slices):
    (folder / "data").mkdir(parents=True)
    for playlists in slices:
        name = f"mpd.slice.{playlists[0]['pid']}-{playlists[-1]['pid']}.json"
        (folder / "data" / name).write_text(json.dumps({"info": {}, "playlists": playlists}))
    return folder


@pytest.fixture
def mpd(tmp_path):
    first = [
        playlist(2, [3, 1, 3, 2], "road", description="R&amp;B"),
        playlist(3, [7], " "),
        playlist(8, [4, 1]),
    ]
    return write_slices(tmp_path / "mpd", [first, [playlist(10, [2, 5]), playlist(19, [5, 2])]])


@pytest.mark.parametrize("form", ["folder", "slices", "zip", "zipped folder"])
def test_mpd(dmsg_data, mpd, out, form):
    source = {"folder": mpd, "slices": mpd / "data"}.get(form) or zipped(mpd, with_top_folder=form != "zip")
    assert dmsg_data("mpd", "--from", source, "--out", out).exit_code == 0
    assert slates(out, "train") == [("road: R&B", ["t3", "t1", "t2"]), ("mix", ["t2", "t5"])]
    assert slates(out, "validation") == [("mix", ["t1"])]
    assert slates(out, "test") == [("mix", ["t5", "t2"])]
    assert items(out)[1] == ("t1", "Song 1", "Band", "LP", "1000")
    assert "Band" in read_dataset(out).items.table["text"][0].as_py()
    assert len(list(out.iterdir())) == 4


def test_mpd_limit_and_min_count(dmsg_data, mpd, out):
    dmsg_data("mpd", "--from", mpd, "--out", out, "--limit", 1)
    assert (len(slates(out, "train")), len(items(out)) - 1) == (1, 3)
    dmsg_data("mpd", "--from", mpd, "--out", out, "--min-count", 2, "--force")
    assert slates(out, "train") == [("road: R&B", ["t2"]), ("mix", ["t2"])]
    assert slates(out, "validation") == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"playlists": [', "10-19.json: not in the Million Playlist format"),
        ('{"playlists": [{"pid": 1, "name": "x"}]}', "10-19.json, playlist 1: the field 'tracks' is missing"),
    ],
)
def test_a_damaged_slice_is_named(dmsg_data, mpd, out, content, cause):
    (mpd / "data/mpd.slice.10-19.json").write_text(content)
    assert cause in dmsg_data("mpd", "--from", mpd, "--out", out).output
    assert not out.exists()


def test_mpd_memory_does_not_grow_with_the_slices(dmsg_data, tmp_path):
    def peak(count):
        slices = [
            [playlist(p, range(p * 50, p * 50 + 50)) for p in range(s * 20, s * 20 + 20)]
            for s in range(count)
        ]
        source = write_slices(tmp_path / f"mpd{count}", slices)
        tracemalloc.start()
        try:
            assert dmsg_data("mpd", "--from", source, "--out", tmp_path / f"out{count}").exit_code == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # imports
    assert peak(30) < 1.2 * peak(3)


@pytest.mark.parametrize(
    ("name", "counts"), [("bundlerec", (11_753, 4_354, 544)), ("lastfm", (10_425, 7_055, 590))]
)
def test_real_data(dmsg_data, shared_data, out, name, counts):
    dmsg_data(name, "--from", shared_data / name, "--out", out)
    dataset = read_dataset(out)
    assert (len(dataset.items.rows_by_id()), len(dataset.train), len(dataset.validation)) == counts
