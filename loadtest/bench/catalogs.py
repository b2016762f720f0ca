"""The catalogs that are timed: synthetic products with variants, kept between runs."""

import logging
from pathlib import Path

from dmsg_catalog.store.versions import Store
from dmsg_catalog.words.index import WORDS_FORMAT
from loadtest.resilience.rig import starter_space
from loadtest.synthetic import build_synthetic

KEPT = Path("runs/bench")

log = logging.getLogger("dmsg.bench")


def kept_store(count: int) -> Store:
    """It holds `count` products, and the starter model's keys for them, whatever an earlier run changed."""
    log.info("building or checking a catalog of %s items", f"{count:,}")
    store = Store(KEPT / f"catalog-{count}-{WORDS_FORMAT}")  # with older words, each start would index them
    build_synthetic(store, starter_space(), count, variants=True)
    return store
