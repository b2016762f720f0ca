"""From upserts and removals to whole products."""
