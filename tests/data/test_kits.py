import pytest

from dmsg.errors import DataError
from dmsg.starter import KITS
from dmsg.training.data.directory import read_dataset
from dmsg.training.data.kits import import_kits, read_shop

KINDS = "[kinds]\ntent: Dome Tent; Solo Tent\ntarp: Blue Tarp\nstove: Gas Stove: Mini\n"


def test_a_kit_gets_one_item_for_each_need_and_a_request_one_kind(tmp_path):
    text = KINDS + "[kits]\ncamping | a night out: tent/tarp, stove\n\n[requests]\na roof: tent\n"
    (tmp_path / "camp.txt").write_text(text, "utf-8-sig", newline="\r\n")
    import_kits(tmp_path, tmp_path)
    dataset = read_dataset(tmp_path)
    titles = dataset.items.table["title"].to_pylist()
    slates = {(slate.prompt, *(titles[row] for row in slate.rows)) for slate in dataset.train}
    assert {slate for slate in slates if slate[0] == "a roof"} == {("a roof", "Dome Tent", "Solo Tent")}
    kits = [slate for slate in slates if slate[0] != "a roof"]
    assert {slate[0] for slate in kits} == {"camping", "a night out", ""}
    assert {slate[2:] for slate in kits} == {("Gas Stove: Mini",)} and len({slate[1] for slate in kits}) > 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [(KINDS + "[kits]\ntrip: tent, kayak", "line 6: 'kayak' is not"), ("tent: Dome", "line 1")],
)
def test_a_bad_line_is_named(tmp_path, text, cause):
    (tmp_path / "camp.txt").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_shop(tmp_path / "camp.txt")


def test_the_starters_kits_all_read():
    shops = [read_shop(path) for path in KITS.glob("*.txt")]
    assert len(shops) >= 40 and sum(len(shop.kits) for shop in shops) >= 3_000
