"""The items of a catalog that score highest against some queries."""

import numpy as np

from dmsg_catalog.catalog import Catalog
from dmsg_catalog.space import Floats, Mask, Rows


def nearest(catalog: Catalog, queries: Floats, count: int, mask: Mask | None) -> tuple[Rows, Floats]:
    """Ascending rows in `mask`, among them the best `count` for each query, and their keys.

    `queries` is (queries, key width). A mask of None stands for every row.
    """
    found, latent_dim = [], catalog.segments[0].latent_dim
    for query in queries:
        rows = catalog.search(np.zeros((1, latent_dim), np.float32), query, count, mask).rows
        found.append(rows[np.argsort(-(catalog.keys(rows) @ query), kind="stable")[:count]])
    rows = np.unique(np.concatenate(found))
    return rows, catalog.keys(rows)
