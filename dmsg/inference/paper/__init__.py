"""Serving the paper's network, in any size: the `paper` preset, and every package of format 1."""
