"""The lexical index: which items hold a word, a name or a category."""
