"""From a slate's scores to its items, within what the request allows."""
