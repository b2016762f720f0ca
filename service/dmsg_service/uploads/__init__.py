"""Uploaded catalog files, and the process that builds them."""
