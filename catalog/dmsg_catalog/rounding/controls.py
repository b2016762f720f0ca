"""A request's exclude, include, filter and max_per, checked against a catalog and turned into rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dmsg.errors import RequestError
from dmsg_catalog.catalog import NO_ROWS, Catalog
from dmsg_catalog.filters import attribute_name, conditions_of
from dmsg_catalog.space import Mask, Rows


@dataclass(frozen=True)
class Controls:
    included: Rows
    eligible: Mask | None  # by the filter and the exclusions; None is every row
    caps: dict[str, int]


def resolve(
    catalog: Catalog,
    size: int,
    *,
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
    filter: Mapping[str, Any] | None = None,
    max_per: Mapping[str, int] | None = None,
) -> Controls:
    """Raises RequestError for a name or an included id that the catalog lacks, and for a contradiction."""
    eligible = catalog.alive
    if filter:
        eligible = catalog.matching(conditions_of(catalog, filter))
    caps: dict[str, int] = {}
    for given, cap in (max_per or {}).items():
        if cap < 1:
            raise RequestError("max_per", f"the cap on {given!r} must be 1 or more")
        name = attribute_name(catalog, "max_per", given)
        caps[name] = min(cap, caps.get(name, size))
    caps = {name: cap for name, cap in caps.items() if cap < size}

    included = NO_ROWS
    if include:
        if both := sorted(set(include).intersection(exclude)):
            raise RequestError("include", f"{both[0]!r} is both included and excluded")
        included = _included(catalog, size, list(dict.fromkeys(include)), Controls(NO_ROWS, eligible, caps))
    if exclude:
        rows = catalog.rows(exclude)
        eligible = catalog.writable(eligible)
        eligible[rows[rows >= 0]] = False
    return Controls(included, eligible, caps)


def _included(catalog: Catalog, size: int, ids: list[str], controls: Controls) -> Rows:
    if len(ids) > size:
        raise RequestError("include", f"{len(ids)} items do not fit in a slate of {size}: raise size")
    rows = catalog.rows(ids)
    for item, row in zip(ids, rows, strict=True):
        if row < 0:
            raise RequestError("include", f"the catalog has no item with the id {item!r}")
        if controls.eligible is not None and not controls.eligible[row]:
            raise RequestError("include", f"{item!r} does not pass the filter")
    for name, cap in controls.caps.items():
        groups = catalog.groups(name, rows)
        counts = np.bincount(groups.codes, minlength=1)
        if counts.max() > cap:
            value = groups.values[int(counts.argmax())].as_py()
            raise RequestError(
                "include", f"{counts.max()} items have {name} {value!r}, and max_per allows {cap}"
            )
    return rows
