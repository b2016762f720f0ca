"""Requests that go through each stage together, while its code and weights are in the CPU's caches."""

from collections.abc import Callable, Mapping
from typing import Any


class Batch:
    """What each request has come to is held under its place in the batch."""

    def __init__(self) -> None:
        self.errors: dict[int, Exception] = {}

    def each[T](
        self, stage: Callable[..., T], first: Mapping[int, Any], *others: Mapping[int, Any]
    ) -> dict[int, T]:
        """Run a stage on what each request has in these. One that raises goes no further."""
        results = {}
        for place, held in first.items():
            try:
                results[place] = stage(held, *[other[place] for other in others])
            except Exception as error:
                self.errors[place] = error
        return results
