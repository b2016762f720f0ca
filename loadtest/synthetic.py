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

from dmsg_catalog.items.table import Items, Variants, owners_of
from dmsg_catalog.reading import read_items
from dmsg_catalog.schema.roles import Schema
from dmsg_catalog.space import Floats, ItemSpace, Progress, Rows, unit
from dmsg_catalog.store.ledger import VersionInfo
from dmsg_catalog.store.versions import Store

ITEMS_PER_FAMILY = 50  # on average, in a large catalog; a small one still has every topic
NOISES = 2**15  # an item's own part is the sum of three of these
TOPIC, FAMILY, OWN = 0.55, 0.55, 0.63  # the lengths of a key's three parts
BRANDS = 5_000
SYLLABLES = [consonant + vowel for consonant in "kvzdlmnrtb" for vowel in "aeiou"]
COLOURS, SIZES = ("Black", "Blue", "Red", "Green", "White", "Grey"), ("S", "M", "L")
VARIANT_COUNTS = (1, 1, 2, 4)  # equally likely
SOLD_OUT = 0.1  # of the variants
FOR_SALE = 100  # so many first products never are, so that a request can include them


def build_synthetic(
    store: Store,
    space: ItemSpace,
    count: int,
    *,
    seed: int = 0,
    variants: bool = False,
    activate: bool = True,
    progress: Progress | None = None,
) -> VersionInfo:
    """Add `count` synthetic items to the store as a version, unless it has that version already."""
    sample, _ = read_items(Path(str(files("dmsg.starter") / "catalog.csv")))
    topics = space.embed(sample.table["id"].to_pylist(), sample.table["text"].to_pylist(), None)
    rng = np.random.default_rng([seed, count])
    family_count = max(count // ITEMS_PER_FAMILY, 2 * len(topics))
    families = (rng.random(count) ** 2 * family_count).astype(np.int64)
    family_topics = rng.permutation(family_count) % len(topics)
    centres = TOPIC * topics[family_topics] + FAMILY * _strays(topics, family_count, rng)
    noises = OWN / 3**0.5 * _strays(topics, NOISES, rng)
    picks = rng.integers(NOISES, size=(count, 3), dtype=np.uint16)

    def embed(ids: Sequence[str], texts: Sequence[str], latents: Floats | None) -> Floats:
        rows = np.array([int(item.rpartition("-")[2]) for item in ids])
        keys: Floats = centres[families[rows]] + noises[picks[rows]].sum(axis=1)
        for part in (keys[:, : space.latent_dim], keys[:, space.latent_dim : -1]):
            part[:] = unit(part)
        return keys

    items = _items(sample, id_prefix(count, seed), families, family_topics, rng)
    items = _with_variants(items, rng) if variants else items
    return store.build(items, replace(space, embed=embed), activate=activate, progress=progress)


def _strays(topics: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Gaussian vectors with the covariance of the topics."""
    _, spreads, directions = np.linalg.svd(topics - topics.mean(axis=0), full_matrices=False)
    shape = spreads[:, None] * directions / np.float32(len(topics) ** 0.5)
    strays: Floats = rng.standard_normal((count, len(shape)), np.float32) @ shape
    return strays


def id_prefix(count: int, seed: int = 0) -> str:
    """An id is this, a hyphen and the item's number."""
    return f"synthetic-{seed}-{count}"


def invented(number: int) -> str:
    """A name of three syllables: 125,000 numbers give as many names."""
    base = len(SYLLABLES)
    scattered = number * 7_919 % base**3  # a prime, so that neighbours share no syllables
    return "".join(SYLLABLES[scattered // base**place % base] for place in range(3)).title()


def _items(
    sample: Items, prefix: str, families: Rows, family_topics: Rows, rng: np.random.Generator
) -> Items:
    """A title is the family's name, a number and the topic's title, so words run from rare to very common."""
    count, topics = len(families), family_topics[families]
    names = pa.array(map(invented, range(BRANDS + len(family_topics))))
    numbers = pa.array(np.arange(count)).cast(pa.string())
    titles = pc.binary_join_element_wise(
        names.take(BRANDS + families), numbers, sample.table["title"].take(topics), " "
    )
    attributes = {
        "category": sample.attributes["category"].take(topics),
        "brand": names.take((rng.random(count) ** 3 * BRANDS).astype(np.int64)),
        "price": rng.lognormal(3.5, 1, count).round(2),
    }
    ids = pc.binary_join_element_wise(prefix, numbers, "-")
    return Items(pa.table({"id": ids, "title": titles, "text": titles}), pa.table(attributes))


def _with_variants(items: Items, rng: np.random.Generator) -> Items:
    """Colours and sizes, at prices that differ, and some of them sold out."""
    starts = np.concatenate([[0], rng.choice(VARIANT_COUNTS, len(items)).cumsum()])
    owners = owners_of(starts)
    count, places = len(owners), np.arange(len(owners)) - starts[owners]
    shared = items.attributes.take(owners)
    attributes = (
        shared.drop_columns("price")
        .append_column("price", pc.add(shared["price"], places))
        .append_column("colour", pa.array(COLOURS).take((owners + places) % len(COLOURS)))
        .append_column("size", pa.array(SIZES).take(rng.integers(len(SIZES), size=count)))
    )
    ids = pc.binary_join_element_wise(
        items.table["id"].take(owners), pa.array(places).cast(pa.string()), "/"
    ).combine_chunks()
    stocked = rng.random(count) >= SOLD_OUT
    stocked[: starts[min(len(items), FOR_SALE)]] = True
    variants = Variants(
        starts,
        ids.cast(pa.large_string()),
        pa.nulls(count, pa.large_string()),
        listed=np.ones(count, np.bool_),
        stocked=stocked,
        attributes=attributes,
        implied=np.zeros(len(items), np.bool_),
    )
    schema = Schema({name: name for name in attributes.column_names}, options=("colour", "size"))
    return replace(items, attributes=attributes.take(starts[:-1]), schema=schema, variants=variants)
