"""A request's ids, filter, caps and budget, checked against a catalog and turned into rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dmsg.errors import RequestError
from dmsg_catalog.catalog import NO_CONDITIONS, NO_ROWS, Catalog, Choice
from dmsg_catalog.filters import attribute_name, conditions_of
from dmsg_catalog.items.attributes import Condition
from dmsg_catalog.rounding.eligible import Eligible
from dmsg_catalog.space import Rows

SLACK = 1e-6  # prices that add up to the budget fit it, whatever floating point makes of their sum


@dataclass(frozen=True)
class Controls:
    size: int
    included: Rows
    included_choice: Choice | None  # their variants, which no limit in the prompt changes
    context: Rows
    eligible: Eligible  # the rows that may take a free slot
    caps: dict[str, int]
    budget: float | None = None  # what is left for the free slots
    words: str = ""  # these choose among a product's variants
    ids: Sequence[str] = ()  # and so do these

    @property
    def conditions(self) -> frozenset[Condition]:
        """What a free slot's variant must meet."""
        return self.eligible.conditions

    @property
    def free(self) -> int:
        return self.size - len(self.included)

    @cached_property
    def given(self) -> Rows:
        """What the free slots must go with."""
        return np.concatenate([self.included, self.context])

    def choose(self, catalog: Catalog, rows: Rows) -> Choice:
        return catalog.choose(rows, self.conditions, self.words, self.ids)


def resolve(
    catalog: Catalog,
    size: int,
    *,
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
    context: Sequence[str] = (),
    filter: Mapping[str, Any] | None = None,
    max_per: Mapping[str, int] | None = None,
    budget: float | None = None,
) -> Controls:
    """Raises RequestError for a name or an included id that the catalog lacks, and for a contradiction."""
    conditions = conditions_of(catalog, filter) if filter else NO_CONDITIONS
    eligible = Eligible(catalog, conditions)
    controls = Controls(size, NO_ROWS, None, NO_ROWS, eligible, _caps(catalog, size, max_per or {}))
    if exclude or include or context:
        excluded, had = _known(catalog, exclude), np.unique(_known(catalog, context))
        if include:
            controls = _including(catalog, controls, list(include), excluded)
        eligible = eligible.without(np.sort(np.concatenate([excluded, had, controls.included])))
        had = had[~np.isin(had, controls.included)] if include else had
        controls = replace(controls, context=had, eligible=eligible)
    return controls if budget is None else within_budget(catalog, controls, budget)


def has_numbers(catalog: Catalog, role: str) -> bool:
    """Whether a column has the role, and a range can limit it."""
    name = catalog.roles.get(role)
    return name is not None and catalog.kinds[name] in ("number", "integer")


def within_budget(catalog: Catalog, controls: Controls, budget: float) -> Controls:
    """An item with no price cannot be shown to fit a budget, so it is left out."""
    if not has_numbers(catalog, "price"):
        raise RequestError("budget", "the catalog has no prices")
    spent = 0.0 if controls.included_choice is None else float(controls.included_choice.prices.sum())
    if np.isnan(spent):
        raise RequestError("budget", "an included item has no price")
    if spent > budget + SLACK:
        raise RequestError("budget", f"the included items alone cost {spent:g}, and the budget is {budget:g}")
    left = budget - spent + SLACK
    affordable = Condition(catalog.roles["price"], low=0, high=left)
    return replace(controls, budget=left, eligible=controls.eligible.meeting([affordable]))


def _known(catalog: Catalog, ids: Sequence[str]) -> Rows:
    rows = catalog.rows(ids) if ids else NO_ROWS
    return rows[rows >= 0]


def _caps(catalog: Catalog, size: int, max_per: Mapping[str, int]) -> dict[str, int]:
    caps: dict[str, int] = {}
    for given, cap in max_per.items():
        if cap < 1:
            raise RequestError("max_per", f"the cap on {given!r} must be 1 or more")
        name = attribute_name(catalog, "max_per", given)
        caps[name] = min(cap, caps.get(name, size))
    return {name: cap for name, cap in caps.items() if cap < size}


def _including(catalog: Catalog, controls: Controls, ids: list[str], excluded: Rows) -> Controls:
    found = catalog.rows(ids)
    for item, row, passes in zip(ids, found, controls.eligible[np.maximum(found, 0)], strict=True):
        if row < 0:
            raise RequestError("include", f"the catalog has no item with the id {item!r}")
        if row in excluded:
            raise RequestError("include", f"{item!r} is both included and excluded")
        if catalog.for_sale is not None and not catalog.for_sale[row]:
            raise RequestError("include", f"{item!r} is not for sale")
        if not passes:
            raise RequestError("include", f"{item!r} does not pass the filter")
    rows = np.array(list(dict.fromkeys(found.tolist())))  # two variants of a product take one place
    if len(rows) > controls.size:
        raise RequestError(
            "include", f"{len(rows)} items do not fit in a slate of {controls.size}: raise size"
        )
    choice = catalog.choose(rows, controls.conditions, ids=ids)
    for name, cap in controls.caps.items():
        groups = choice.groups(name)
        counts = np.bincount(groups.codes, minlength=1)
        if counts.max() > cap:
            value = groups.values[int(counts.argmax())].as_py()
            raise RequestError(
                "include", f"{counts.max()} items have {name} {value!r}, and max_per allows {cap}"
            )
    return replace(controls, included=rows, included_choice=choice)
