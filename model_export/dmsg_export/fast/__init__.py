"""The graphs of the default network."""
