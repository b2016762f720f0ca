"""From items to a catalog: check them, name the version, and embed what is new."""

from collections.abc import Iterator, Sequence

import numpy as np
from xxhash import xxh3_64

from dmsg.errors import CatalogError
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.index.keys import STORED
from dmsg_catalog.items.records import CHUNK, Records, make_records
from dmsg_catalog.items.table import MAX_ITEMS, Items
from dmsg_catalog.segment import make_listing, make_segment
from dmsg_catalog.space import Floats, ItemSpace, Progress, silent

EMBED_BATCH = 512  # items between two reports of progress


def build_catalog(items: Items, space: ItemSpace) -> Catalog:
    """A catalog in memory, with no store."""
    records = checked_records(items, space.latent_dim)
    keys = np.concatenate(list(key_chunks(records, items.latents, space)))
    return Catalog(version_id(records), [make_segment(make_listing(records), keys, space.latent_dim)])


def catalog_from_keys(items: Items, keys: Floats, space_id: str, latent_dim: int) -> Catalog:
    """The same, from keys that are at hand. Such keys belong to no model, so `space_id` names the version."""
    records = checked_records(items, latent_dim)
    return Catalog(space_id, [make_segment(make_listing(records), _stored(keys, records.ids), latent_dim)])


def version_id(records: Records) -> str:
    return xxh3_64(records.digest()).hexdigest()[:12]


def checked_records(items: Items, latent_dim: int | None = None) -> Records:
    if not 0 < len(items) <= MAX_ITEMS:
        raise CatalogError(f"a catalog holds from 1 to {MAX_ITEMS:,} items, and this one has {len(items):,}")
    if latent_dim is not None:
        check_latents(items.latents, latent_dim)
    return make_records(items)


def check_latents(latents: Floats | None, latent_dim: int) -> None:
    if latents is not None and latents.shape[1] != latent_dim:
        raise CatalogError(
            f"the supplied vectors have {latents.shape[1]} numbers each, and the model's have {latent_dim}: "
            "supply vectors in the model's space, or leave them out"
        )


def key_chunks(
    records: Records,
    latents: Floats | None,
    space: ItemSpace,
    previous: Catalog | None = None,
    progress: Progress = silent,
) -> Iterator[Floats]:
    """The items' keys, a chunk at a time. Those that `previous` holds for unchanged items are copied."""
    for start in range(0, len(records), CHUNK):
        ids = records.ids[start : start + CHUNK].to_pylist()
        keys = np.empty((len(ids), space.key_dim), np.float32)
        known = np.zeros(len(ids), np.bool_)
        if previous is not None:
            rows = previous.rows(ids)
            known = rows >= 0
            known[known] = (
                previous.key_hashes(rows[known]) == records.key_hashes[start : start + CHUNK][known]
            )
            keys[known] = previous.keys(rows[known])
        new = np.flatnonzero(~known)
        texts = records.texts[start : start + CHUNK].to_pylist() if len(new) else []
        for first in range(0, len(new), EMBED_BATCH):
            at = new[first : first + EMBED_BATCH]
            progress("embedding", start + int(at[0]), len(records))
            given = None if latents is None else latents[start + at]
            names = [ids[i] for i in at]
            keys[at] = _stored(space.embed(names, [texts[i] for i in at], given), names)
        progress("embedding", start + len(ids), len(records))
        yield keys


def _stored(keys: Floats, ids: Sequence[object]) -> Floats:
    """Rounded as a store rounds them, so that one version gives one slate, from memory or from disk."""
    keys = keys.astype(STORED).astype(np.float32)
    if not (finite := np.isfinite(keys).all(axis=1)).all():
        raise CatalogError(
            f"the vector of item {str(ids[int(finite.argmin())])!r} is not made of finite numbers"
        )
    return keys
