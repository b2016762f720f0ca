"""What is counted in the training slates: which items are partners, and which kinds are rivals."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import permutations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dmsg.inference.fast.memory import Memory
from dmsg.inference.fast.sampler import FIXED_DIM
from dmsg.training.corpus import Embedded
from dmsg.training.data.directory import Example
from dmsg.training.evaluation.metrics import membership
from dmsg.training.fast.tables import MOST_ANCHORS, WordTable
from dmsg_catalog.items.hashing import hash_texts
from dmsg_catalog.space import Rows, unit

PARTNERS, BLOCK_ITEMS = 32, 512
SHRINKAGE = 5  # slates added to an item's count, so that one chance meeting makes no partner
# A pair's count is divided by the given item's count to this power, and the other's to 1 minus this.
GIVEN_DAMPING = 0.7
RIVAL_PROMPTS = 1  # added to a pair's count of prompts, so that one chance swap makes no rival
MOST_ANSWERS = 12  # slates for one prompt that are compared
SMOOTHINGS = 2  # a rival's rival is a rival too


def make_memory(words: WordTable, data: Embedded, slates: Sequence[Example]) -> Memory:
    seen = np.unique([row for slate in slates for row in slate.rows])
    hashes = hash_texts(data.ids[row] for row in seen)
    seen = seen[np.argsort(hashes)]  # in the order of the item encoder's known items
    lines = [" ".join(category.split()) for category in data.categories]
    names = [
        name for name, _ in Counter(filter(None, (lines[row] for row in seen))).most_common(MOST_ANCHORS)
    ]
    places = {name: place for place, name in enumerate(names)}
    kinds = np.array([places.get(line, -1) for line in lines], np.int32)
    return Memory(
        words.hashes,
        words.vectors.detach().cpu().numpy()[:-1],
        np.sort(hashes),
        *_partners(slates, len(data.ids), seen),
        np.frombuffer("\n".join(names).encode(), np.uint8),
        kinds[seen],
        _marks(slates, kinds.tolist(), names),
    )


def _partners(
    slates: Sequence[Example], items: int, rows: Rows
) -> tuple[NDArray[np.int32], NDArray[np.float16]]:
    """A small network cannot hold every pair, such as the four colours of one lunch bag. A table can."""
    members = membership(slates, items)[rows]
    # A long slate says less of each pair in it.
    damped = members.multiply(np.maximum(members.sum(0), 1) ** -0.5).tocsr()
    counts, by_slate = damped.sum(1) + SHRINKAGE, members.T.tocsr()
    partners = np.zeros((len(rows), PARTNERS), np.int32)
    strengths = np.zeros((len(rows), PARTNERS), np.float16)
    for first in range(0, len(rows), BLOCK_ITEMS):
        shared = damped[first : first + BLOCK_ITEMS] @ by_slate
        for item, (begin, end) in enumerate(zip(shared.indptr, shared.indptr[1:], strict=False), first):
            others = shared.indices[begin:end]
            scale = counts[item] ** GIVEN_DAMPING * counts[others] ** (1 - GIVEN_DAMPING)
            strength = np.square(shared.data[begin:end] / scale) * (others != item)
            best = np.argsort(-strength, kind="stable")[:PARTNERS]
            partners[item, : len(best)], strengths[item, : len(best)] = others[best], strength[best]
    return partners, strengths


def _marks(slates: Sequence[Example], kinds: Sequence[int], names: Sequence[str]) -> NDArray[np.float16]:
    """Jeans and chinos are rivals: slates for one prompt differ by that swap alone, and seldom have both."""
    by_prompt: dict[str, set[frozenset[int]]] = defaultdict(set)
    for slate in slates:
        if slate.prompt and len(by_prompt[slate.prompt]) < MOST_ANSWERS:
            by_prompt[slate.prompt].add(frozenset(kinds[row] for row in slate.rows) - {-1})
    rivals: Counter[tuple[int, ...]] = Counter()
    mates: Counter[tuple[int, ...]] = Counter()
    for answers in by_prompt.values():
        mates.update({pair for answer in answers for pair in permutations(answer, 2)})
        swaps = ((a - b, b - a) for a, b in permutations(answers, 2))
        rivals.update({(*out, *into) for out, into in swaps if len(out) == len(into) == 1})
    namesakes = defaultdict(list)  # such as cargo trousers and dress trousers, under one parent
    for kind, name in enumerate(names):
        namesakes[name.rpartition(">")[0], name.split()[-1]].append(kind)
    rivals.update(
        pair
        for alike in namesakes.values()
        for pair in permutations(alike[:MOST_ANSWERS], 2)
        if not mates[pair]
    )
    count = len(names)
    marks = unit(np.random.default_rng(0).standard_normal((count, FIXED_DIM), np.float32))
    if rivals:
        shares = [times / (times + mates[pair] + RIVAL_PROMPTS) for pair, times in rivals.items()]
        links = csr_array((shares, tuple(zip(*rivals, strict=True))), (count, count), np.float32)
        for _ in range(SMOOTHINGS):
            marks = unit(marks + links @ marks)
    return marks.astype(np.float16)
