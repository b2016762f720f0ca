"""Queues of slate requests, and the threads that empty them."""
