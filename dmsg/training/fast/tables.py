"""What is learned or counted for each item and each word, beside the network."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dmsg.inference.fast.memory import word_hashes
from dmsg.inference.fast.proposal import SHARPNESS
from dmsg.inference.items import ItemEncoder, look_up
from dmsg.training.data.directory import Example
from dmsg.training.evaluation.metrics import cooccurrence_vectors, membership
from dmsg.training.fast.network import WORD_DIM
from dmsg.training.text_axes import fit_text
from dmsg_catalog.items.hashing import hash_texts
from dmsg_catalog.space import Floats, unit

MOST_ANCHORS = 10_000  # the commonest items, whose texts are kept for new items to borrow by
LEAST_USES, MOST_WORDS, WORDS_READ = 2, 20_000, 24
WORD_DROPOUT = 0.2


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
        learned = not by_text
        self.projection = nn.Parameter(torch.from_numpy(self.axes.projection.copy()), requires_grad=learned)
        self.own = nn.Parameter(torch.zeros(fixed.shape), requires_grad=learned)
        popularity = (self.counts + 0.5).log() / 2
        self.bias = nn.Parameter(popularity * learned, requires_grad=learned)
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
