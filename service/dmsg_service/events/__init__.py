"""The log of slates served and of what people did with them: its writer, and what is read from it."""
