"""The graphs of the paper's network."""
