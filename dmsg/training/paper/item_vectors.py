"""The paper's item vectors for music: Word2Vec over the train slates."""

from collections.abc import Iterator, Sequence

import numpy as np

from dmsg.errors import DmsgError
from dmsg.inference.items import ItemEncoder
from dmsg.training.data.directory import Example
from dmsg.training.text_axes import LATENT_DIM
from dmsg_catalog.items.hashing import hash_texts
from dmsg_catalog.space import Floats, unit

WORD2VEC_EPOCHS = 60
WORD2VEC_TOKENS = 50_000_000  # large data gets fewer epochs, to stay near this many
RIDGE = 1.0


def fit_cooccurrence(ids: Sequence[str], texts: Floats, train: Sequence[Example], seed: int) -> ItemEncoder:
    """Vectors for the items in train slates, and a regression that estimates any other's from its text."""
    rows, counts = np.unique([row for slate in train for row in slate.rows], return_counts=True)
    latents = _word2vec(train, rows.tolist(), int(counts.sum()), seed)
    mean = texts[rows].mean(0)
    centred = texts[rows] - mean
    gram = centred.T @ centred + RIDGE * np.eye(texts.shape[1], dtype=np.float32)
    projection = np.linalg.solve(gram, centred.T @ latents).astype(np.float32)
    popularity = (2 * np.log1p(counts) / np.log1p(counts.max())).astype(np.float32)
    hashes = hash_texts(ids[row] for row in rows)
    order = np.argsort(hashes)
    return ItemEncoder(projection, -mean @ projection, hashes[order], latents[order], popularity[order])


class _Shuffled:
    """The slates in a new inner order each epoch, so that a window sees every pair in the end."""

    def __init__(self, slates: Sequence[Example], seed: int) -> None:
        self._slates, self._rng = slates, np.random.default_rng(seed)

    def __iter__(self) -> Iterator[list[int]]:
        return (self._rng.permutation(slate.rows).tolist() for slate in self._slates)


def _word2vec(train: Sequence[Example], rows: list[int], tokens: int, seed: int) -> Floats:
    try:
        from gensim.models import Word2Vec
    except ModuleNotFoundError as error:
        raise DmsgError(
            "the paper's co-occurrence vectors need gensim: run `scripts/install-gensim` in a clone of DMSG, "
            "or pass `--items text`"
        ) from error

    epochs = int(np.clip(WORD2VEC_TOKENS // tokens, 3, WORD2VEC_EPOCHS))
    model = Word2Vec(  # one worker, since more would make the seed meaningless
        _Shuffled(train, seed),
        vector_size=LATENT_DIM,
        sg=1,
        window=10,
        min_count=1,
        epochs=epochs,
        workers=1,
        seed=seed,
    )
    places = [model.wv.key_to_index[row] for row in rows]
    # With the output vector added, items are near if they share a slate, not just neighbours.
    vectors = unit(model.wv.vectors[places] + model.syn1neg[places])
    return unit(vectors - vectors.mean(0))
