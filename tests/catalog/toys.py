"""A tiny item space, small catalogs in it, and slates from them."""

import zlib

import numpy as np
import pyarrow as pa

from dmsg_catalog.items.table import Items
from dmsg_catalog.nearest import nearest
from dmsg_catalog.rounding.controls import resolve
from dmsg_catalog.rounding.slots import round_slots
from dmsg_catalog.space import ItemSpace, unit

LATENT, KEY = 8, 21


def toy_space(name="toy", embedded=None):
    """Keys come from the text alone. `embedded` collects every text that is embedded."""

    def embed(ids, texts, latents):
        if embedded is not None:
            embedded.extend(texts)
        seeds = np.array([zlib.crc32(text.encode()) for text in texts], np.float64)
        raw = (np.sin(np.outer(seeds % 100_003, np.arange(1, KEY + 1) ** 1.5)) * 9_999 % 2 - 1).astype(
            np.float32
        )
        heads = raw[:, :LATENT] if latents is None else np.where(np.isnan(latents), raw[:, :LATENT], latents)
        return np.hstack([unit(heads), unit(raw[:, LATENT:-1]), raw[:, -1:] / 10])

    return ItemSpace(name, LATENT, KEY, embed)


SPACE = toy_space()


def items_of(texts, prefix="i", latents=None, **attributes):
    table = pa.table({"id": [f"{prefix}{row}" for row in range(len(texts))], "title": texts, "text": texts})
    return Items(table, pa.table(attributes), latents)


def shop(count, prefix="i"):
    rows = range(count)
    return items_of(
        [f"{prefix} thing {row}" for row in rows],
        prefix,
        brand=[f"Brand {row % 7}" for row in rows],
        price=list(rows),
        tags=[[f"t{row % 3}", f"u{row % 5}"] if row % 4 else None for row in rows],
        new=[row % 2 == 0 for row in rows],
    )


def rounded(catalog, controls, seed=0, shortlist=96):
    """Rounding as a request does it: from a shortlist, with refills from the rest."""
    wanted = unit(np.random.default_rng(seed).standard_normal(KEY, np.float32))

    def best(mask, count):
        rows, keys = nearest(catalog, wanted[None], count, mask)
        return rows[np.argsort(-keys @ wanted, kind="stable")[:count]]

    rows = best(controls.eligible, shortlist)
    scores = np.tile(catalog.keys(rows) @ wanted, (controls.free, 1))
    return round_slots(catalog, controls, rows, scores, refill=best)


def slate(catalog, size=5, seed=0, **fields):
    """The slate's records, included ones first."""
    controls = resolve(catalog, size, **fields)
    return catalog.records([*controls.included, *rounded(catalog, controls, seed).rows])


def ids(records):
    return [record[0] for record in records]


def contents(catalog):
    """Every live item, by id."""
    rows = range(catalog.row_count) if catalog.alive is None else np.flatnonzero(catalog.alive)
    return {item: (title, attributes) for item, title, attributes in catalog.records(rows)}
