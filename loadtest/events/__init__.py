"""Trials of the event log: its costs, and simulated users to fill it."""
