"""`dmsg serve` beside a plain search service, and beside LitServe."""
