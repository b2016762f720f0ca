"""What a format 1 model makes of a prompt, and the query that follows from it."""

from dataclasses import dataclass

import numpy as np

from dmsg.inference.paper.freshness import Steering
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.rounding.controls import Controls
from dmsg_catalog.space import Floats, unit

SEARCH_HITS = 16
SEARCH_TEXT, SEARCH_CENTRE = 0.8, 0.4  # for an unfamiliar prompt, the weights of its text and of its hits
INCLUDED = 0.8  # the weight of the included items' mean latent


@dataclass(frozen=True)
class Cues:
    """What the model makes of a prompt."""

    text: Floats  # (text_dim,)
    prior: Floats  # (key_dim,): scores the items that such a prompt usually gets
    centre: Floats  # (latent_dim,): the predicted direction of the slate
    doubt: float  # 0 for a prompt like those in training, up to 1 for one unlike them


def learned_query(setting: Steering, cues: Cues) -> Floats:
    latent_dim = len(cues.centre)
    query = setting.prior * cues.prior
    query[:latent_dim] += setting.centre * cues.centre
    query[latent_dim:-1] += setting.text * cues.text
    query[-1] += setting.popularity
    return (1 - cues.doubt) * query


def catalog_query(cues: Cues, catalog: Catalog, controls: Controls) -> Floats:
    """What the catalog adds: the included items and, as far as the model is in doubt, a text search.

    The search's best hits show where in this catalog the prompt points, even in a domain never trained on.
    """
    latent_dim, query = len(cues.centre), np.zeros_like(cues.prior)
    if cues.doubt:
        query[latent_dim:-1] = SEARCH_TEXT * cues.text
        found = catalog.search(np.zeros((1, latent_dim), np.float32), query, SEARCH_HITS, controls.eligible)
        keys = catalog.keys(found.rows)
        best = np.argsort(-(keys @ query), kind="stable")[:SEARCH_HITS]
        query[:latent_dim] = SEARCH_CENTRE * unit(keys[best, :latent_dim].sum(0))
        query *= cues.doubt
    if len(controls.included):
        query[:latent_dim] += INCLUDED * catalog.keys(controls.included)[:, :latent_dim].mean(0)
    return query
