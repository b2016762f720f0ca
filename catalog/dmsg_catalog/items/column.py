"""One attribute as NumPy arrays, so that a request tests and groups values without Arrow or a scan."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dmsg_catalog.items.arrow import to_numpy
from dmsg_catalog.items.attributes import Condition, Value, day_number, kind_of
from dmsg_catalog.items.hashing import Hashes, hash_texts
from dmsg_catalog.items.table import spread
from dmsg_catalog.items.terms import CREDITS, finding_terms, whole
from dmsg_catalog.space import Mask, Rows

Numbers = NDArray[np.float64]
EVERY = slice(None)
Selection = Rows | slice  # some variants, or EVERY one
FEW_CODES, MANY_ROWS = 4, 8_192  # so many rows are quicker to compare with so few codes than to look up
MOST_BITS = 64  # in one of NumPy's integers
DATE_SAMPLE = 50  # distinct values that decide whether a column holds dates


@dataclass(frozen=True)
class _Terms:
    """The terms that find each distinct value of a column. Value v has those from starts[v] on."""

    starts: Rows
    hashes: Hashes
    sorted_hashes: Hashes
    sorted_values: Rows


@dataclass(frozen=True)
class _Ends:
    """Each product's least and greatest number, of its variants for sale. NaN where they have none."""

    lows: Numbers
    highs: Numbers
    lowest: float
    highest: float


class Column:
    """Its arrays are made at first use, and last as long as the records."""

    def __init__(self, array: pa.Array, role: str | None, products: Rows, available: Mask) -> None:
        """`products` says where each product's variants start, and `available` which are for sale."""
        self._products, self._available = products, available
        self.array, self.role, self.kind = array, role, kind_of(array)
        self.is_text = self.kind in ("string", "list")
        self._members = array.values if self.kind == "list" else array
        self._found_by = WeakKeyDictionary[frozenset[Value], Mask]()  # for as long as a request lasts

    def warm(self) -> None:
        self.groups(np.arange(min(1, len(self.array))))
        if len(self.array) >= len(self._products):  # some product has several variants
            self._shared_codes, self._codes_on_sale, self._ends_on_sale  # noqa: B018

    @cached_property
    def holds_dates(self) -> bool:
        if self.kind != "string":
            return False
        values = self.array.dictionary[:DATE_SAMPLE].to_pylist()
        days = [value for value in values if day_number(value) is not None]
        return len(days) * 2 > len(values) and any("-" in value for value in days)

    @cached_property
    def numbers(self) -> Numbers:
        """NaN where there is none. A date is its `day_number`."""
        if self.kind == "list":
            return np.full(len(self.array), np.nan)
        if self.kind == "string":
            days = [*map(day_number, self.array.dictionary.to_pylist()), None]
            return np.array(days, np.float64).take(self._codes)
        numbers: Numbers = to_numpy(self.array).astype(np.float64, copy=False)
        return (
            np.where(to_numpy(self.array.is_valid()), numbers, np.nan) if self.array.null_count else numbers
        )

    def meets(self, condition: Condition, variants: Selection) -> Mask:
        """Leaves `negated` to the caller. A list meets a condition when any of its members does."""
        if condition.values is None:
            numbers = self.numbers[variants]
            return (numbers >= condition.low) & (numbers <= condition.high)
        if not self.is_text:
            return np.isin(self.numbers[variants], list(condition.values))
        wanted = self._values_found_by(condition.values)
        if self.kind == "string":
            return _looked_up(wanted, self._codes[variants])
        if isinstance(variants, slice):
            met = np.zeros(len(self.array), np.bool_)
            met[
                np.searchsorted(self._starts, np.flatnonzero(_looked_up(wanted, self._codes)), "right") - 1
            ] = True
            return met
        positions, members = spread(self._starts, variants)
        met = np.zeros(len(variants), np.bool_)
        met[positions[wanted[self._codes[members]]]] = True
        return met

    def met_by_products(self, condition: Condition, rows: Selection) -> Mask | None:
        """As `meets`, for whole products. None unless all of a product's variants fare alike."""
        if condition.values is None or self._shared_codes is None:
            return None
        return _looked_up(self._values_found_by(condition.values), self._shared_codes[rows])

    def offered_by_products(self, condition: Condition, rows: Selection) -> Mask | None:
        """Which products have a variant for sale that passes. None where only the variants can tell."""
        if condition.values is None:
            return None if condition.negated else self._reaching(condition.low, condition.high, rows)
        if (on_sale := self._codes_on_sale) is None:
            return None
        passing = np.packbits(self._values_found_by(condition.values) ^ condition.negated, bitorder="little")
        offered: Mask = on_sale[rows] & int.from_bytes(passing.data, "little") != 0
        return offered

    def codes(self, variants: Rows) -> Hashes:
        """The hash of each variant's value, or of its list's first member. 0 where it has none."""
        codes = np.zeros(len(variants), np.uint64)
        positions, hashes = self._wholes(variants)
        codes[positions[::-1]] = hashes[::-1]
        return codes

    def groups(self, variants: Rows) -> tuple[Rows, Hashes]:
        """A position in `variants` and a hash for each value held. A joint credit gives its members."""
        if not (self.is_text and self.role in CREDITS):
            return self._wholes(variants)
        positions, values = self._held(variants)
        starts = self._terms.starts
        at, terms = spread(starts, values)
        alone = starts[values + 1] - starts[values] == 1
        members = alone[at] | (terms != starts[values][at])
        return positions[at[members]], self._terms.hashes[terms[members]]

    def value_hashed(self, code: np.uint64) -> Value | None:
        """The value that `groups` gave this hash for, as filters compare it."""
        if not self.is_text:
            number = float((~code).view(np.float64))
            return bool(number) if self.kind == "boolean" else int(number) if number.is_integer() else number
        at = np.searchsorted(self._terms.sorted_hashes, code)
        if at == len(self._terms.hashes) or self._terms.sorted_hashes[at] != code:
            return None
        terms = finding_terms(self.role, self._members.dictionary[self._terms.sorted_values[at]].as_py())
        return terms[int(np.argmax(hash_texts(terms) == code))]

    def _reaching(self, low: float, high: float, rows: Selection) -> Mask | None:
        """None if both ends of the range rule something out: a product's variants may lie to either side."""
        if (ends := self._ends_on_sale) is None:
            return None
        if low <= ends.lowest:
            return ends.lows[rows] <= high
        return ends.highs[rows] >= low if high >= ends.highest else None

    def _wholes(self, variants: Rows) -> tuple[Rows, Hashes]:
        if self.is_text:
            positions, values = self._held(variants)
            return positions, self._terms.hashes[self._terms.starts[values]]
        numbers = self.numbers[variants]
        positions = np.flatnonzero(~np.isnan(numbers))
        return positions, ~numbers[positions].view(np.uint64)  # inverted, since 0 stands for no value

    def _held(self, variants: Rows) -> tuple[Rows, Rows]:
        """A position in `variants` and a place in the dictionary for each text held."""
        if self.kind == "list":
            positions, members = spread(self._starts, variants)
            return positions, self._codes[members]
        codes = self._codes[variants]
        positions = np.flatnonzero(codes < len(self._members.dictionary))
        return positions, codes[positions]

    def _values_found_by(self, wanted: frozenset[Value]) -> Mask:
        """Over the dictionary, with one more place for no value."""
        if (known := self._found_by.get(wanted)) is not None:
            return known
        terms, hashes = self._terms, hash_texts(whole(self.role, str(value)) for value in wanted)
        firsts, ends = (np.searchsorted(terms.sorted_hashes, hashes, side) for side in ("left", "right"))
        found = np.zeros(len(terms.starts), np.bool_)
        for first, end in zip(firsts[firsts < ends].tolist(), ends[firsts < ends].tolist(), strict=True):
            found[terms.sorted_values[first:end]] = True
        self._found_by[wanted] = found
        return found

    @cached_property
    def _starts(self) -> Rows:
        return to_numpy(self.array.offsets)

    @cached_property
    def _codes(self) -> NDArray[Any]:
        """Each text's place in the dictionary. No value is one past its end."""
        codes = to_numpy(self._members.indices)
        if not self._members.null_count:
            return codes
        return np.where(to_numpy(pc.is_valid(self._members)), codes, np.int32(len(self._members.dictionary)))

    @cached_property
    def _shared_codes(self) -> NDArray[Any] | None:
        """Each product's code, if no product's variants differ in it, as they seldom do in brand."""
        if self.kind != "string":
            return None
        changes = self._codes[1:] != self._codes[:-1]
        changes[self._products[1:-1] - 1] = False
        if changes.any():
            return None
        return self._codes[self._products[:-1]].astype(np.min_scalar_type(len(self.array.dictionary)))

    @cached_property
    def _codes_on_sale(self) -> NDArray[Any] | None:
        """For each product whose variants may differ, a bit for each code that one of them has for sale."""
        if self.kind != "string" or self._shared_codes is not None:
            return None
        if (last := len(self.array.dictionary)) >= MOST_BITS:
            return None
        bits = self._available.astype(np.min_scalar_type(1 << last))
        bits <<= self._codes.astype(bits.dtype)
        on_sale: NDArray[Any] = np.bitwise_or.reduceat(bits, self._products[:-1])
        return on_sale

    @cached_property
    def _ends_on_sale(self) -> _Ends | None:
        if self.is_text:
            return None
        numbers, firsts = np.where(self._available, self.numbers, np.nan), self._products[:-1]
        lows, highs = np.fmin.reduceat(numbers, firsts), np.fmax.reduceat(numbers, firsts)
        return _Ends(lows, highs, np.fmin.reduce(lows), np.fmax.reduce(highs))

    @cached_property
    def _terms(self) -> _Terms:
        terms = [finding_terms(self.role, value) for value in self._members.dictionary.to_pylist()]
        sizes = np.fromiter(map(len, terms), np.int64, len(terms))
        hashes = hash_texts(term for some in terms for term in some)
        order = np.argsort(hashes)
        values = np.repeat(np.arange(len(terms)), sizes)
        return _Terms(np.concatenate([[0], np.cumsum(sizes)]), hashes, hashes[order], values[order])


def _looked_up(wanted: Mask, codes: NDArray[Any]) -> Mask:
    if len(codes) < MANY_ROWS or len(few := np.flatnonzero(wanted)) > FEW_CODES:
        return wanted.take(codes)
    met = np.zeros(len(codes), np.bool_)
    for code in few.tolist():
        met |= codes == code
    return met
