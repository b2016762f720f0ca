"""Kits: text files that say which kinds of product belong together. The starter model is trained on them.

[kinds]
tent: Ridgeline Dome Tent; Ultralight Solo Shelter
[kits]
first weekend camping | what do I need to sleep outdoors: tent/hammock, sleeping bag, stove
[requests]
somewhere to sleep when it rains: tent/tarp
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from dmsg.errors import DataError
from dmsg.training.data.directory import SourceSlate, write_dataset

SLATES_PER_WORDING = 4  # each with its own choice among alternatives and titles


@dataclass
class Shop:
    name: str
    titles: dict[str, list[str]] = field(default_factory=dict)  # of each kind
    kits: list[tuple[list[str], list[list[str]]]] = field(
        default_factory=list
    )  # wordings; kinds for each need
    requests: list[tuple[str, list[str]]] = field(
        default_factory=list
    )  # a prompt, and the kinds that meet it

    def ids(self, kind: str) -> list[str]:
        return [f"{self.name}/{kind}/{number}" for number in range(len(self.titles[kind]))]


def import_kits(folder: Path, directory: Path) -> dict[str, int]:
    """Every slate goes to the train part: a model of kits is judged on real shops."""
    shops = [read_shop(path) for path in sorted(folder.glob("*.txt"))]
    items = (
        (item, title, f"{shop.name.replace('-', ' ')} > {kind}")
        for shop in shops
        for kind, titles in shop.titles.items()
        for item, title in zip(shop.ids(kind), titles, strict=True)
    )
    slates = (slate for shop in shops for slate in _slates(shop, Random(shop.name)))
    return write_dataset(directory, ("id", "title", "category"), items, slates)


def read_shop(path: Path) -> Shop:
    shop, section = Shop(path.stem), ""
    for number, line in enumerate(map(str.strip, path.read_text("utf-8-sig").splitlines()), 1):
        head, colon, tail = line.partition(":")
        needs = [_split(need, "/") for need in _split(tail, ",")]
        if line in ("[kinds]", "[kits]", "[requests]"):
            section = line
        elif not line or line.startswith("#"):
            continue
        elif not (section and colon and needs):
            raise DataError(f"{path}, line {number}: under [kinds], [kits] or [requests], write NAME: VALUES")
        elif section == "[kinds]":
            shop.titles[head.strip()] = _split(tail, ";")
        elif unknown := [kind for need in needs for kind in need if kind not in shop.titles]:
            raise DataError(f"{path}, line {number}: {unknown[0]!r} is not under [kinds]")
        elif section == "[kits]":
            shop.kits.append((_split(head, "|"), needs))
        else:
            shop.requests.append((head, [kind for need in needs for kind in need]))
    return shop


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]


def _slates(shop: Shop, rng: Random) -> Iterator[SourceSlate]:
    """A kit gets one item for each need, also with no prompt. A request gets all the items of one kind."""
    for wordings, needs in shop.kits:
        for prompt in [*wordings, ""] * SLATES_PER_WORDING:
            yield SourceSlate("train", prompt, [rng.choice(shop.ids(rng.choice(need))) for need in needs])
    for prompt, kinds in shop.requests:
        for turn in range(SLATES_PER_WORDING):
            yield SourceSlate("train", prompt, shop.ids(kinds[turn % len(kinds)]))
