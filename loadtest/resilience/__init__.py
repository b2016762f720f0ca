"""The real service under swaps, overload and time: `python -m loadtest.resilience swaps|overload|soak`."""
