"""Items as Arrow columns: their ids, texts and attributes."""
