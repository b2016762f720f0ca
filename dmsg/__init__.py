"""DMSG turns a text prompt into a slate."""
