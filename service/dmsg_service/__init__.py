"""The HTTP service: slates, the changes to what it serves, its event log and its playground."""
