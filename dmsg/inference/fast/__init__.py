"""Serving the default model: DDIM over a shortlist of the catalog, with slots that finish in turn."""
