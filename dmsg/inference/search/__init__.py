"""Search by meaning and by words: the shortlist that a slate is chosen from."""
