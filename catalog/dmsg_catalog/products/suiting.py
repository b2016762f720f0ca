"""Which of a product's variants suits a request."""

import re
from collections import defaultdict
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from dmsg_catalog.items.arrow import to_arrow, to_numpy, to_strings
from dmsg_catalog.items.attributes import Condition
from dmsg_catalog.items.hashing import ODD, hash_texts, hash_values
from dmsg_catalog.items.records import Records
from dmsg_catalog.items.table import spread
from dmsg_catalog.items.texts import as_lines, side_by_side
from dmsg_catalog.space import Mask, Rows

_WORD = re.compile(r"\w+(?:['\u2019.]\w+)*")  # keeps "men's" whole, so that it is not the size S
_SPELLINGS = {"small": "s", "medium": "m", "large": "l", "gray": "grey", "remastered": "remaster"}
NAMED = 1_000  # the score of a variant that is asked for by its id: more than any words can give


@dataclass(frozen=True)
class _Labels:
    """A variant's label is its options and what its title adds to the product's. Many share one."""

    of_variant: NDArray[np.int32]
    count: int
    with_word: dict[str, Rows]


_labels: WeakKeyDictionary[Records, _Labels] = WeakKeyDictionary()


def words_of(text: str) -> set[str]:
    return {_SPELLINGS.get(word, word) for word in _WORD.findall(text.casefold())}


def best_variants(
    records: Records, rows: Rows, conditions: frozenset[Condition], words: set[str], named: Rows
) -> tuple[Rows, Mask]:
    """Each row's variant, and whether the request singled it out, or it is the last one for sale.

    The order of merit: for sale and passing, `named`, sharing most words, cheapest, first in the file.
    """
    if not records.has_variants or not len(rows):
        return rows, np.isin(rows, named) if len(named) else np.zeros(len(rows), np.bool_)
    positions, variants = spread(records.starts, rows)
    available = records.available[variants]
    scores = _shared_words(labels_of(records), words, variants)
    if len(named):
        scores += NAMED * np.isin(variants, named)
    scores[~(records.offered(conditions, variants) if conditions else available)] = -1
    price = records.columns.get(records.schema.roles.get("price", ""))
    prices = np.zeros(len(variants)) if price is None or price.is_text else price.numbers[variants]
    firsts = positions.searchsorted(np.arange(len(rows)))
    best = np.lexsort((prices, ~available, -scores, positions))[firsts]
    worst = np.minimum.reduceat(np.where(available, scores, NAMED - 1), firsts)
    on_sale, listed = np.bincount(positions, available), np.bincount(positions)
    is_last = (on_sale == 1) & (listed > 1)
    return variants[best], (scores[best] > worst) | is_last


def _shared_words(labels: _Labels, words: set[str], variants: Rows) -> Rows:
    shared = np.zeros(labels.count, np.int64)
    for word in words & labels.with_word.keys():
        shared[labels.with_word[word]] += 1
    return shared[labels.of_variant[variants]]


def labels_of(records: Records) -> _Labels:
    if (labels := _labels.get(records)) is None:
        labels = _labels[records] = _make_labels(records)
    return labels


def _make_labels(records: Records) -> _Labels:
    """Only one variant of each label is read as text: a large catalog has millions, and few labels."""
    sizes = np.diff(records.starts)
    is_rival = np.repeat(sizes > 1, sizes)
    titled = np.flatnonzero(is_rival & to_numpy(records.variant_titles.is_valid()))
    titles = records.variant_titles.take(to_arrow(titled)).to_pylist()
    stems = records.titles.take(to_arrow(records.starts.searchsorted(titled, "right") - 1)).to_pylist()
    added = [title.removeprefix(stem) for title, stem in zip(titles, stems, strict=True)]
    options = [records.attributes[name] for name in records.schema.options if name in records.attributes]
    hashes = np.ones(len(is_rival), np.uint64)
    hashes[titled] = hash_texts(added)
    for option in options:
        hashes *= ODD
        hashes += hash_values(option)
    hashes *= is_rival
    coded = pc.dictionary_encode(to_arrow(hashes))
    of_variant, samples = to_numpy(coded.indices), np.empty(len(coded.dictionary), np.int64)
    samples[of_variant] = np.arange(len(of_variant))
    samples = samples[is_rival[samples]]
    additions = dict(zip(titled.tolist(), added, strict=True))
    parts = [as_lines(option.take(to_arrow(samples))) for option in options]
    labels = side_by_side([to_strings([additions.get(each, "") for each in samples.tolist()]), *parts], " ")
    with_word = defaultdict(list)
    for code, label in zip(of_variant[samples].tolist(), labels.to_pylist(), strict=True):
        for word in words_of(label):
            with_word[word].append(code)
    return _Labels(of_variant, len(coded.dictionary), {w: np.array(c) for w, c in with_word.items()})
