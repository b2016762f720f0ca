"""What is being served, and how it is replaced."""
