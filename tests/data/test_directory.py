import pytest

from dmsg.errors import DataError
from dmsg.training.data.directory import Example, SourceSlate, read_dataset, staging, write_dataset

ITEMS = "id,title\n7,Tent\n007,Stove\nx,Café table\n"
GOOD = '{"prompt": "café", "items": ["x", "7"]}'


def directory(path, train, items=ITEMS, **splits):
    (path / "items.csv").write_bytes(items.encode())
    for split, text in {"train": train, **splits}.items():
        (path / f"{split}.jsonl").write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "train",
    [
        GOOD,
        f"\ufeff{GOOD}\r\n",
        f"\n \r\n{GOOD}\n\n",
        '{"prompt": "caf\\u00e9", "items": ["x", 7]}',
        '{"prompt": "café", "items": ["x", 7.0]}',
        '{"items": [" x", "7", "x"], "prompt": " café ", "user": 3}',
    ],
)
def test_files_as_people_save_them_read_like_clean_ones(tmp_path, train):
    dataset = read_dataset(directory(tmp_path, train, items="\ufeff" + ITEMS.replace("\n", "\r\n")))
    assert dataset.train == [Example("café", (2, 0))]
    assert dataset.items.table["id"].to_pylist() == ["7", "007", "x"]


@pytest.mark.parametrize("prompt", ["", '"prompt": null,', '"prompt": " ",'])
def test_a_slate_needs_no_prompt(tmp_path, prompt):
    (example,) = read_dataset(directory(tmp_path, "{" + prompt + '"items": ["x"]}')).train
    assert example.prompt == "" and len(example.rows) == 1


def test_a_unicode_line_separator_in_a_prompt_does_not_end_the_line(tmp_path):
    dataset = read_dataset(directory(tmp_path, '{"prompt": "a\u2028b", "items": ["007"]}'))
    assert dataset.train == [Example("a\u2028b", (1,))]


def test_held_out_splits_may_be_missing_or_empty(tmp_path):
    dataset = read_dataset(directory(tmp_path, GOOD, validation="\n"))
    assert dataset.validation == dataset.test == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"prompt": "a", "items": ["x"]', "not JSON"),
        (b'{"prompt": "caf\xe9", "items": ["x"]}', "UTF-8"),
        (b'{"prompt": "\\ud800", "items": ["x"]}', "not JSON"),
        (b'["a", ["x"]]', "not an object"),
        (b'{"prompt": 3, "items": ["x"]}', '"prompt" must be text'),
        (b'{"prompt": "' + b"a" * 2001 + b'", "items": ["x"]}', "limit is 2,000"),
        (b'{"prompt": "a", "items": []}', "one or more ids"),
        (b'{"prompt": "a", "items": "x"}', "must be a list"),
        (b'{"prompt": "a", "items": [true]}', "True is not an id"),
        (b'{"prompt": "a", "items": [7.5]}', "7.5 is not an id"),
        (b'{"prompt": "a", "items": ["x", "07"]}', "'07' is not in items.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_by_file_and_line(tmp_path, line, cause):
    with pytest.raises(DataError, match=rf"test\.jsonl, line 3: .*{cause}"):
        read_dataset(directory(tmp_path, GOOD, test=GOOD.encode() + b"\n\n" + line))


@pytest.mark.parametrize("name", ["items.csv", "train.jsonl"])
def test_a_missing_file_is_named(tmp_path, name):
    (directory(tmp_path, GOOD) / name).unlink()
    with pytest.raises(DataError, match=f"{name} is missing"):
        read_dataset(tmp_path)


def test_train_must_hold_a_slate(tmp_path):
    with pytest.raises(DataError, match=r"train\.jsonl holds no slates"):
        read_dataset(directory(tmp_path, "\n"))


def test_one_id_with_two_titles_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"items\.csv"):
        read_dataset(directory(tmp_path, GOOD, items=ITEMS + "7,Kettle\n"))


def test_check_counts_or_fails_in_one_line(tmp_path, dmsg_data):
    result = dmsg_data("check", directory(tmp_path, GOOD, test=GOOD))
    assert (result.exit_code, result.output) == (
        0,
        f"{tmp_path}: 3 items; slates: 1 train, 0 validation, 1 test\n",
    )
    result = dmsg_data("check", directory(tmp_path, "{"))
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert "train.jsonl, line 1" in result.output


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def write(out, slates, force=False):
    with staging(out, force=force) as scratch:
        write_dataset(scratch, ("id", "title"), [("n", 'New, "improved"')], slates)


def failing():
    yield SourceSlate("train", "new", ["n"])
    raise OSError("No space left on device")


def test_existing_data_is_kept_unless_forced(tmp_path):
    before = contents(directory(tmp_path, GOOD))
    with pytest.raises(DataError, match="--force"):
        write(tmp_path, [SourceSlate("train", "new", ["n"])])
    assert contents(tmp_path) == before


def test_a_failed_import_changes_nothing(tmp_path):
    before = contents(directory(tmp_path, GOOD))
    for out in (tmp_path, tmp_path / "new"):
        with pytest.raises(OSError, match="No space"):
            write(out, failing(), force=True)
    assert contents(tmp_path) == before


def test_force_replaces_every_split_and_nothing_else(tmp_path):
    (directory(tmp_path, GOOD, test=GOOD) / "notes.txt").write_text("mine")
    write(tmp_path, [SourceSlate("train", "new", ["n"])], force=True)
    dataset = read_dataset(tmp_path)
    assert (dataset.train, dataset.test) == ([Example("new", (0,))], [])
    assert dataset.items.table["title"].to_pylist() == ['New, "improved"']
    assert contents(tmp_path)["notes.txt"] == b"mine"
