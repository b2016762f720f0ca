"""From cells of text to tidy, typed values."""
