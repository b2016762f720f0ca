"""One segment's inverted index. bm25s builds it, a shard at a time; requests read its arrays in place."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from dmsg_catalog.items.arrow import to_arrow, to_numpy, to_strings
from dmsg_catalog.items.hashing import Hashes, hash_texts
from dmsg_catalog.items.records import MAP_ABOVE, Records
from dmsg_catalog.items.texts import role_texts
from dmsg_catalog.space import Rows
from dmsg_catalog.words.english import WORD, fold
from dmsg_catalog.words.terms import NAME_ROLES, ROLES, item_terms, members

WORDS_FORMAT = 3  # raise it with any change to the terms: stores then index their items again
WORDS = f"words-{WORDS_FORMAT}.arrow"
SHARD = 32_768  # items that are held as Python objects at one time
MOST_SPELLINGS = 200_000
MOST_LABELS = 512  # categories, and as many tags, whose names are kept
BUCKET_BITS = 17
MOST_REMEMBERED, LONGEST_REMEMBERED = 8_192, 64  # terms, and characters
WEIGHT_UNIT = 255  # a weight lies between 0 and 1, and is stored in a byte

Postings = NDArray[np.int32]  # ascending rows
Weights = NDArray[np.uint8]
Held = tuple[Postings, Weights]
NOT_HELD: Held = np.empty(0, np.int32), np.empty(0, np.uint8)


class Terms(dict[str, Held]):
    """For each term, the rows that hold it, and BM25's term-frequency part for each of them.

    A request asks for dozens, most of which others have asked for, so the answers are remembered.
    """

    def __init__(self, hashes: Hashes, starts: Rows, rows: Postings, weights: Weights) -> None:
        """`hashes` is sorted. They are spread evenly, so their first bits say where to look."""
        bits = min(len(hashes).bit_length() + 1, BUCKET_BITS)
        self._shift = 64 - bits
        firsts = np.arange(1 << bits, dtype=np.uint64) << np.uint64(self._shift)
        # A memoryview is the quickest to read one number from.
        self._buckets = np.append(hashes.searchsorted(firsts), len(hashes)).data
        self._hashes, self._starts, self._rows, self._weights = hashes.data, starts.data, rows, weights

    def __missing__(self, term: str) -> Held:
        hashed, held = xxh3_64_intdigest(term.encode("utf-8", "surrogatepass")), NOT_HELD
        bucket = hashed >> self._shift
        end = self._buckets[bucket + 1]
        at = bisect_left(self._hashes, hashed, self._buckets[bucket], end)
        if at < end and self._hashes[at] == hashed:
            part = slice(self._starts[at], self._starts[at + 1])
            held = self._rows[part], self._weights[part]
        if len(self) >= MOST_REMEMBERED:
            self.clear()
        if len(term) <= LONGEST_REMEMBERED:
            self[term] = held
        return held


class Words:
    def __init__(self, batch: pa.RecordBatch) -> None:
        self.batch = batch  # one row, with an array in each cell
        arrays = {name: batch[name].values for name in batch.schema.names}
        self.terms = Terms(*(to_numpy(arrays[name]) for name in ("terms", "starts", "rows", "weights")))
        # Each of these has the commonest first.
        self.spellings, self.categories, self.tags = arrays["spellings"], arrays["categories"], arrays["tags"]


def write_words(folder: Path, records: Records) -> None:
    batch = make_words(records).batch
    with (folder / WORDS).open("wb") as file, pa.ipc.new_file(file, batch.schema) as writer:
        writer.write_batch(batch)


def read_words(folder: Path, records: Records) -> Words:
    """The result outlives the folder. One that another release wrote is indexed again, in memory."""
    path = folder / WORDS
    if not path.exists():
        return make_words(records)
    with pa.memory_map(str(path)) if path.stat().st_size > MAP_ABOVE else pa.OSFile(str(path)) as file:
        return Words(pa.ipc.open_file(file).get_batch(0))


@dataclass(frozen=True)
class _Shard:
    terms: Hashes
    counts: NDArray[np.int32]  # of each term's rows
    rows: Postings
    weights: Weights


def make_words(records: Records) -> Words:
    columns = {role: role_texts(records, role) for role in ROLES}
    shards: list[_Shard] = []
    spellings: Counter[str] = Counter()
    labels: dict[str, Counter[str]] = {"category": Counter(), "tags": Counter()}
    for start in range(0, len(records), SHARD):
        values = {role: column[start : start + SHARD].to_pylist() for role, column in columns.items()}
        texts = records.texts[start : start + SHARD].to_pylist()
        shards.append(_shard(map(item_terms, _items(values), texts, strict=True), start))
        for role in ("title", *NAME_ROLES, "category", "tags", "options"):
            spellings.update(WORD.findall("\n".join(filter(None, values[role]))))
        if len(spellings) > 4 * MOST_SPELLINGS:
            spellings = Counter(dict(spellings.most_common(2 * MOST_SPELLINGS)))
        for role, counts in labels.items():
            counts.update(label for lines in values[role] if lines for label in members(role, lines))
    folded = dict.fromkeys(fold(word) for word, _ in spellings.most_common())
    arrays = {
        **{name: to_arrow(array) for name, array in _merged(shards).items()},
        "spellings": to_strings([word for word in folded if word.isalpha()][:MOST_SPELLINGS]),
        "categories": to_strings([label for label, _ in labels["category"].most_common(MOST_LABELS)]),
        "tags": to_strings([label for label, _ in labels["tags"].most_common(MOST_LABELS)]),
    }
    cells = [pa.LargeListArray.from_arrays(to_arrow(np.array([0, len(a)])), a) for a in arrays.values()]
    return Words(pa.RecordBatch.from_arrays(cells, list(arrays)))


def _items(values: dict[str, list[str | None]]) -> Iterator[dict[str, str]]:
    for row in zip(*values.values(), strict=True):
        yield {role: value for role, value in zip(values, row, strict=True) if value}


def _shard(items: Iterator[list[str]], start: int) -> _Shard:
    import bm25s

    numbers: dict[str, int] = {"": 0}  # an item with no words has the empty term
    corpus = [[numbers.setdefault(term, len(numbers)) for term in terms] or [0] for terms in items]
    matrix = bm25s.BM25(method="lucene").build_index_from_ids(
        list(numbers.values()), corpus, show_progress=False
    )
    counts = np.diff(matrix["indptr"]).astype(np.int32)
    # A term's rarity is a matter of the whole catalog, edits included, so requests put it back.
    weights = matrix["data"] / np.repeat(np.log(odds_against(counts, len(corpus))), counts)
    rows = matrix["indices"].astype(np.int32) + np.int32(start)
    return _Shard(hash_texts(numbers), counts, rows, np.ceil(weights * WEIGHT_UNIT).astype(np.uint8))


def odds_against(holders: Any, items: int) -> Any:
    """For a count or an array of them. Its logarithm is BM25's inverse document frequency."""
    return (items + 1) / (holders + 0.5)


def _merged(shards: list[_Shard]) -> dict[str, NDArray[Any]]:
    """Each shard's postings are copied to their place, and then let go."""
    terms = np.unique(np.concatenate([np.empty(0, np.uint64), *(shard.terms for shard in shards)]))
    starts = np.zeros(len(terms) + 1, np.int64)
    for shard in shards:
        starts[terms.searchsorted(shard.terms) + 1] += shard.counts
    starts = starts.cumsum()
    rows, weights, ends = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint8), starts.copy()
    while shards:
        shard = shards.pop(0)
        at = terms.searchsorted(shard.terms)
        shifts = ends[at] - (shard.counts.cumsum() - shard.counts)
        places = np.repeat(shifts, shard.counts) + np.arange(len(shard.rows))
        rows[places], weights[places] = shard.rows, shard.weights
        ends[at] += shard.counts
    return {"terms": terms, "starts": starts, "rows": rows, "weights": weights}
