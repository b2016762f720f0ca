"""HTTP: schemas, batching, catalog swap, metrics, the playground page."""
