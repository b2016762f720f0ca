"""What a catalog's columns mean: their roles, which are public, and what each shop platform calls them."""
