"""Where a store keeps its files, and how they are written and verified."""
