"""What is learned or counted for each item and each word, beside the network."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from dmsg.inference.fast.memory import Memory, word_hashes
from dmsg.inference.fast.proposal import SHARPNESS
from dmsg.inference.items import ItemEncoder, look_up
from dmsg.training.corpus import Embedded
from dmsg.training.data.directory import Example
from dmsg.training.evaluation.metrics import cooccurrence_vectors, membership
from dmsg.training.fast.network import WORD_DIM
from dmsg.training.text_axes import fit_text
from dmsg_catalog.items.hashing import hash_texts
from dmsg_catalog.space import Floats, unit

MOST_ANCHORS = 10_000  # the commonest items, whose texts are kept for new items to borrow by
LEAST_USES, MOST_WORDS, WORDS_READ = 2, 20_000, 24
WORD_DROPOUT = 0.2
PARTNERS, BLOCK_ITEMS = 32, 512
SHRINKAGE = 5  # slates added to an item's count, so that one chance meeting makes no partner
GIVEN_DAMPING = (
    0.7  # a pair's count is divided by the given item's to this power, and the other's to the rest
)


class ItemTable(nn.Module):
    """Latents and biases. A text model's are fixed: the principal axes of the texts.

    By co-occurrence, half of a latent is fixed, and says what company the item keeps. The other half is
    learned, and tells it from the others in that company. Where vectors are supplied, it is left out.
    """

    def __init__(
        self, texts: Floats, supplied: Floats | None, slates: Sequence[Example], *, by_text: bool
    ) -> None:
        super().__init__()
        self.by_text, self.axes = by_text, fit_text(texts)
        self.counts = torch.from_numpy(membership(slates, len(texts)).sum(1)).float()
        by_axes = unit(texts @ self.axes.projection + self.axes.offset)
        fixed = by_axes if by_text else np.zeros_like(by_axes)
        if not by_text:
            company = cooccurrence_vectors(slates, len(texts), fixed.shape[1])
            fixed[:, : company.shape[1]] = company
        if supplied is not None:
            fixed = np.where(np.isnan(supplied[:, :1]), fixed, unit(supplied))
        self.texts, self.fixed = (
            nn.Buffer(torch.from_numpy(part), persistent=False) for part in (texts, fixed)
        )
        self.projection = nn.Parameter(torch.from_numpy(self.axes.projection.copy()), not by_text)
        self.own = nn.Parameter(torch.zeros(fixed.shape), not by_text)
        self.bias = nn.Parameter((self.counts + 0.5).log() / 2 * (not by_text), not by_text)
        self.two_halves = not by_text and supplied is None
        self.latent_dim = fixed.shape[1] * (1 + self.two_halves)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The rows' unit latents, text vectors and biases."""
        texts, latents = self.texts[rows], self.fixed[rows]
        if self.two_halves:
            learned = functional.normalize(texts @ self.projection + self.own[rows])
            latents = functional.normalize(torch.cat([latents, learned], 1))
        return latents, texts, self.bias[rows]

    @torch.no_grad()
    def encoder(self, ids: Sequence[str]) -> ItemEncoder:
        if self.by_text:
            return self.axes
        rows = np.flatnonzero(self.counts)
        hashes = hash_texts(ids[row] for row in rows.tolist())
        rows = rows[np.argsort(hashes)]
        latents, texts, biases = (part.cpu().numpy() for part in self(torch.from_numpy(rows)))
        anchors = np.sort(np.argsort(-self.counts[rows].numpy(), kind="stable")[:MOST_ANCHORS])
        return ItemEncoder(
            np.zeros((texts.shape[1], self.latent_dim), np.float32),
            np.zeros(self.latent_dim, np.float32),
            np.sort(hashes),
            latents.astype(np.float16),
            (biases - biases.mean()) / SHARPNESS,
            anchors,
            texts[anchors].astype(np.float16),
        )


class WordTable(nn.Module):
    """A vector for each word that recurs in the prompts. A sentence's vector blurs words that matter."""

    def __init__(self, slates: Sequence[Example], *, learned: bool) -> None:
        super().__init__()
        each = [word_hashes(slate.prompt)[:WORDS_READ] for slate in slates]
        uses = Counter(word for words in each for word in words.tolist())
        common = [word for word, count in uses.most_common(MOST_WORDS) if count >= LEAST_USES]
        self.hashes = np.sort(np.array(common, np.uint64))
        padding = len(common)
        places = np.full((len(slates), max(1, *map(len, each))), padding)
        for row, words in zip(places, each, strict=True):
            found, known = look_up(self.hashes, words)
            row[: len(words)] = np.where(known, found, padding)
        self.places = nn.Buffer(torch.from_numpy(places), persistent=False)
        self.vectors = nn.Parameter(0.1 * learned * torch.randn(padding + 1, WORD_DIM), learned)

    def forward(self, slates: Tensor) -> Tensor:
        """(slates, WORD_DIM): the sums for their prompts, with some words dropped."""
        places = self.places[slates]
        weights = functional.dropout((places < len(self.hashes)).float(), WORD_DROPOUT)
        return (self.vectors[places] * weights[..., None]).sum(1)


def make_memory(words: WordTable, items: ItemEncoder, data: Embedded, slates: Sequence[Example]) -> Memory:
    seen = np.unique([row for slate in slates for row in slate.rows])
    hashes = hash_texts(data.ids[row] for row in seen)
    seen = seen[np.argsort(hashes)]  # in the order of the item encoder's known items
    partners = _count_partners(slates, len(data.ids), seen)
    kinds = _kinds(items, [data.categories[row] for row in seen] if len(items.known_ids) else [])
    return Memory(words.hashes, words.vectors.detach().cpu().numpy()[:-1], np.sort(hashes), *partners, *kinds)


def _kinds(items: ItemEncoder, categories: Sequence[str]) -> tuple[NDArray[np.uint8], NDArray[np.float16]]:
    members = defaultdict(list)
    for place, category in enumerate(categories):
        members[" ".join(category.split())].append(place)
    members.pop("", None)
    names = sorted(members, key=lambda name: -len(members[name]))[:MOST_ANCHORS]
    keys = np.zeros((len(names), len(items.offset) + 1), np.float16)
    for key, places in zip(keys, map(members.__getitem__, names), strict=True):
        key[:-1] = unit(items.known_latents[places].mean(0, np.float32))
        key[-1] = items.known_popularity[places].mean()
    return np.frombuffer("\n".join(names).encode(), np.uint8), keys


def _count_partners(
    slates: Sequence[Example], items: int, rows: NDArray[np.int64]
) -> tuple[NDArray[np.int32], NDArray[np.float16]]:
    """A small network cannot hold every pair, such as the four colours of one lunch bag. A table can."""
    members = membership(slates, items)[rows]
    damped = members.multiply(
        np.maximum(members.sum(0), 1) ** -0.5
    ).tocsr()  # a long slate says less of a pair
    counts, by_slate = damped.sum(1) + SHRINKAGE, members.T.tocsr()
    partners, strengths = (
        np.zeros((len(rows), PARTNERS), np.int32),
        np.zeros((len(rows), PARTNERS), np.float16),
    )
    for first in range(0, len(rows), BLOCK_ITEMS):
        shared = damped[first : first + BLOCK_ITEMS] @ by_slate
        for item, (begin, end) in enumerate(zip(shared.indptr, shared.indptr[1:], strict=False), first):
            others = shared.indices[begin:end]
            scale = counts[item] ** GIVEN_DAMPING * counts[others] ** (1 - GIVEN_DAMPING)
            strength = np.square(shared.data[begin:end] / scale) * (others != item)
            best = np.argsort(-strength, kind="stable")[:PARTNERS]
            partners[item, : len(best)], strengths[item, : len(best)] = others[best], strength[best]
    return partners, strengths
