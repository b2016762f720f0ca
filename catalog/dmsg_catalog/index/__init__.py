"""Finding the keys that score highest against a query."""
