"""Clustered synthetic catalogs of any size, in a real model's item space.

Embedding millions of titles would take hours, so keys are drawn instead. Each real key of the sample
catalog is a topic. A family of items strays from its topic, and each item from its family, along the
directions in which real keys vary. Items of one family have a cosine of about 0.6. Family sizes vary widely.
"""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmsg_catalog.items.table import Items
from dmsg_catalog.reading import read_items
from dmsg_catalog.space import Floats, ItemSpace, Progress, Rows, unit
from dmsg_catalog.store.ledger import VersionInfo
from dmsg_catalog.store.versions import Store

ITEMS_PER_FAMILY = 50  # on average
NOISES = 2**15  # an item's own part is the sum of three of these
TOPIC, FAMILY, OWN = 0.55, 0.55, 0.63  # the lengths of a key's three parts


def build_synthetic(
    store: Store,
    space: ItemSpace,
    count: int,
    *,
    seed: int = 0,
    activate: bool = True,
    progress: Progress | None = None,
) -> VersionInfo:
    """Add `count` synthetic items to the store as a version, unless it has that version already."""
    sample, _ = read_items(Path(str(files("dmsg.starter") / "catalog.csv")))
    topics = space.embed(sample.table["id"].to_pylist(), sample.table["text"].to_pylist(), None)
    rng = np.random.default_rng([seed, count])
    family_count = max(1, count // ITEMS_PER_FAMILY)
    families = (rng.random(count) ** 2 * family_count).astype(np.int64)
    family_topics = rng.integers(len(topics), size=family_count)
    centres = TOPIC * topics[family_topics] + FAMILY * _strays(topics, family_count, rng)
    noises = OWN / 3**0.5 * _strays(topics, NOISES, rng)
    picks = rng.integers(NOISES, size=(count, 3), dtype=np.uint16)

    def embed(ids: Sequence[str], texts: Sequence[str], latents: Floats | None) -> Floats:
        rows = np.array([int(item.rpartition("-")[2]) for item in ids])
        keys: Floats = centres[families[rows]] + noises[picks[rows]].sum(axis=1)
        for part in (keys[:, : space.latent_dim], keys[:, space.latent_dim : -1]):
            part[:] = unit(part)
        return keys

    items = _items(sample, f"synthetic-{seed}-{count}", family_topics[families], rng)
    return store.build(items, replace(space, embed=embed), activate=activate, progress=progress)


def _strays(topics: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Gaussian vectors with the covariance of the topics."""
    _, spreads, directions = np.linalg.svd(topics - topics.mean(axis=0), full_matrices=False)
    shape = spreads[:, None] * directions / np.float32(len(topics) ** 0.5)
    strays: Floats = rng.standard_normal((count, len(shape)), np.float32) @ shape
    return strays


def _items(sample: Items, prefix: str, topics: Rows, rng: np.random.Generator) -> Items:
    count = len(topics)
    numbers = pa.array(np.arange(count)).cast(pa.string())
    titles = pc.binary_join_element_wise("Synthetic", sample.table["title"].take(topics), numbers, " ")
    brands = pa.array((rng.random(count) ** 3 * 5_000).astype(np.int64)).cast(pa.string())
    attributes = {
        "category": sample.attributes["category"].take(topics),
        "brand": pc.binary_join_element_wise("Brand", brands, " "),
        "price": rng.lognormal(3.5, 1, count).round(2),
    }
    ids = pc.binary_join_element_wise(prefix, numbers, "-")
    return Items(pa.table({"id": ids, "title": titles, "text": titles}), pa.table(attributes))
