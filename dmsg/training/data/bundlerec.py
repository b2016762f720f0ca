"""The Bundle data set (Sun et al., SIGIR 2022): Amazon products, and bundles with a written intent."""

import re
from collections import defaultdict
from importlib.resources.abc import Traversable
from pathlib import Path

from dmsg.training.data.categories import JUDGED_COLUMN
from dmsg.training.data.directory import SourceSlate, split_of, write_dataset
from dmsg.training.data.source import open_source, read_table

COMMIT = "087da2e2b4d8738ef23f3f6f2005505e8685edde"
UPSTREAM = f"https://raw.githubusercontent.com/BundleRec/bundle_recommendation/{COMMIT}"
DOMAINS = ("clothing", "electronic", "food")
TABLES = ("item_titles", "item_categories", "bundle_item", "bundle_intent")
FILES = [f"dataset/{domain}/{table}.csv" for domain in DOMAINS for table in TABLES]


def import_bundlerec(location: str, directory: Path) -> dict[str, int]:
    with open_source(location, FILES) as root:
        parts = [_read_domain(root / "dataset" / domain) for domain in DOMAINS]
    return write_dataset(
        directory,
        ("id", "title", JUDGED_COLUMN, "domain"),
        (item for items, _ in parts for item in items),
        (slate for _, slates in parts for slate in slates),
    )


def _read_domain(folder: Traversable) -> tuple[list[tuple[str, str, str, str]], list[SourceSlate]]:
    titles = dict(read_table(folder / "item_titles.csv", {"item ID": str, "titles": str}))
    categories = dict(read_table(folder / "item_categories.csv", {"item ID": str, "categories": _category}))
    ids = {item: f"{folder.name}-{item}" for item in titles}  # upstream's ids repeat between domains
    items = [
        (ids[i], title, categories.get(i) or "Uncategorised", folder.name) for i, title in titles.items()
    ]

    members = defaultdict(list)
    for bundle, item in read_table(
        folder / "bundle_item.csv", {"bundle ID": int, "item ID": ids.__getitem__}
    ):
        members[bundle].append(item)
    intents = read_table(folder / "bundle_intent.csv", {"bundle ID": int, "intent": str})
    slates = [SourceSlate(split_of(bundle), intent, members[bundle]) for bundle, intent in intents]
    return items, [slate for slate in slates if slate.prompt.strip()]


def _category(paths: str) -> str:
    """The longest path of `[[A,B],[A,C, D,E]]`, as `A > C, D > E`. A space follows a comma in a name."""
    spelled = [re.sub(r",(?=\S)", " > ", path) for path in paths.strip("[]").split("],[")]
    return max(spelled, key=lambda path: path.count(" > "))
