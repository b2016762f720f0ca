"""What the service and a helper say to each other: a line of JSON, and a line in reply."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import orjson

from dmsg.inference.request import Slate, SlateItem, SlateRequest, Understood

Versions = tuple[str, str]  # of a model and a catalog


@dataclass(frozen=True)
class Pair:
    """A model and a catalog version, and where to find them."""

    model: str
    package: str
    encoder: str | None
    catalog: str
    store: str

    @property
    def versions(self) -> Versions:
        return self.model, self.catalog


@dataclass(frozen=True)
class Errand:
    versions: Versions
    search_only: bool
    requests: Sequence[SlateRequest]


def write_order(order: Errand | Sequence[Pair]) -> bytes:
    """Not by orjson, which would turn an infinite bound in a filter into null."""
    if isinstance(order, Errand):
        requests = [request.model_dump(exclude_unset=True) for request in order.requests]
        return json.dumps({**vars(order), "requests": requests}).encode()
    return json.dumps(list(map(asdict, order))).encode()


def read_order(line: bytes) -> Errand | list[Pair]:
    order = json.loads(line)
    if isinstance(order, list):
        return [Pair(**pair) for pair in order]
    requests = list(map(SlateRequest.model_validate, order["requests"]))
    return Errand(tuple(order["versions"]), order["search_only"], requests)


def write_slates(results: Sequence[Slate | Exception]) -> bytes:
    """An error becomes null. The service runs that request itself, and so has the error whole."""
    return orjson.dumps([vars(each) if isinstance(each, Slate) else None for each in results])


def read_slates(line: bytes) -> list[Slate | None]:
    return [each and _slate(**each) for each in orjson.loads(line)]


def _slate(items: list[dict[str, Any]], understood: list[dict[str, Any]], **rest: Any) -> Slate:
    said = [Understood(**each) for each in understood]
    return Slate([SlateItem(**item) for item in items], understood=said, **rest)
