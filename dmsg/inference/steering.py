"""How a format 1 model scores a shortlist."""

from dmsg.inference.cues import Cues, catalog_query, learned_query

__all__ = ["Cues", "catalog_query", "learned_query"]
