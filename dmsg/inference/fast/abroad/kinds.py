"""The kinds of thing that a model knows: the categories of its training items."""

import numpy as np

from dmsg.inference.fast.memory import Memory
from dmsg.inference.items import ItemEncoder
from dmsg_catalog.space import Floats, Mask, unit
from dmsg_catalog.words.english import AUDIENCES, Audience, stems

NEAR_ANCHORS = 1_024


class Kinds:
    def __init__(self, memory: Memory, items: ItemEncoder) -> None:
        """The model must have learned its items' latents, and some of those items must have a category."""
        paths = memory.kind_names.tobytes().decode().split("\n")
        self.names = [path.rpartition(">")[2].strip() for path in paths]
        self.nouns = {noun for name in self.names for noun in stems(name)[-1:]}
        self.marks = memory.kind_marks.astype(np.float32)
        words = [set(stems(path)) for path in paths]
        self._meant_for = {
            name: np.array([not signs.isdisjoint(each) for each in words])
            for name, signs in AUDIENCES.items()
        }
        self._items, self._of_anchor = items, memory.kinds[items.anchors]
        order = np.argsort(memory.kinds, kind="stable")[np.count_nonzero(memory.kinds < 0) :]
        counts = np.bincount(memory.kinds[order])
        starts = counts.cumsum() - counts
        self.latents: Floats = unit(np.add.reduceat(items.known_latents[order].astype(np.float32), starts))
        self.popularity: Floats = (np.add.reduceat(items.known_popularity[order], starts) / counts).astype(
            np.float32
        )

    def for_others(self, audience: Audience | None) -> Mask:
        """The kinds whose category says that they are for someone else."""
        if audience is None:
            return np.zeros(len(self.names), np.bool_)
        others: Mask = np.any(list(self._meant_for.values()), 0) & ~self._meant_for[audience]
        return others

    def texts(self, kind: int) -> Floats:
        """Those of its anchors."""
        texts: Floats = self._items.anchor_vectors[self._of_anchor == kind]
        return texts

    def best_cosines(self, texts: Floats) -> Floats:
        """Each text's cosine to its nearest anchor, of any kind."""
        return self._items.nearest_anchors(texts, 1)[1][:, 0]

    def best_cosines_of_alike(self, texts: Floats) -> Floats:
        """Nearly the same, and far quicker, for many texts of one kind: only anchors near them are tried."""
        cosines: Floats = (texts @ self._items.anchors_near(texts.mean(0), NEAR_ANCHORS).T).max(1)
        return cosines

    def cosines(self, text: Floats) -> Floats:
        """Of a text, to the nearest anchor of each kind."""
        cosines = np.zeros(len(self.names) + 1, np.float32)  # the last takes the anchors of no kind
        np.maximum.at(cosines, self._of_anchor, self._items.anchor_vectors @ text)
        return cosines[:-1]
