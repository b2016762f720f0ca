"""The default model in a catalog that it never saw, where it knows only kinds of thing."""
