"""What a shop means by its export: variants, options, prices, and what is for sale."""
