"""Locust scenarios, and benchmarks beside peers."""
