"""Data directories, and importers that make one from a public data set."""
