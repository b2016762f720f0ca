"""What a model keeps of its training slates beside the network: their words, pairs and kinds of item."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmsg.inference.items import look_up
from dmsg_catalog.items.hashing import Hashes, hash_texts
from dmsg_catalog.space import Floats, Rows

WORD = re.compile(r"\w+")


def word_hashes(prompt: str) -> Hashes:
    return hash_texts(dict.fromkeys(WORD.findall(prompt.casefold())))


@dataclass(frozen=True)
class Memory:
    words: Hashes  # sorted; empty if the slates had no prompts
    word_vectors: Floats  # (words, any width)
    items: Hashes  # sorted ids of the items in training slates
    partners: NDArray[np.int32]  # (items, n): the places of those most often seen with each
    strengths: NDArray[np.float16]  # (items, n); 0 pads a short row
    kind_names: NDArray[np.uint8]  # a line of UTF-8 for each category of those items
    kinds: NDArray[np.int32]  # (items,): the line of each one's category, or -1
    kind_marks: NDArray[np.float16]  # (kinds, FIXED_DIM): unit vectors, close for kinds that meet one need

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Memory:
        return cls(*(arrays[part.name] for part in fields(cls)))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {part.name: np.ascontiguousarray(getattr(self, part.name)) for part in fields(self)}

    def read(self, prompt: str) -> tuple[Floats, float]:
        """The sum of the vectors of the prompt's words, and the share of its words that are known."""
        places, known = look_up(self.words, word_hashes(prompt))
        return self.word_vectors[places[known]].sum(0), np.count_nonzero(known) / max(len(known), 1)

    def partners_of(self, ids: Hashes) -> tuple[Hashes, Floats]:
        """The partners of some items, each with the sum of its strengths."""
        places, known = look_up(self.items, ids)
        partners, strengths = self.partners[places[known]].ravel(), self.strengths[places[known]].ravel()
        distinct: Rows
        distinct, back = np.unique(partners[strengths > 0], return_inverse=True)
        return self.items[distinct], np.bincount(back, strengths[strengths > 0]).astype(np.float32)
