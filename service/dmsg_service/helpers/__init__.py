"""Processes that make slates for the service, each with a GIL of its own."""
