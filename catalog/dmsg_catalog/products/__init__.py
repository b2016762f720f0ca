"""A product as a whole: its text, the variant that suits a request, and what an edit does to it."""
