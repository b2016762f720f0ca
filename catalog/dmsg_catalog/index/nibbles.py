"""Vectors in four bits a number, whose inner products with a query are all taken in one pass.

A scan's time goes in reading memory, and what it reads pushes the text encoder's weights out of the CPU's
cache. The sums are whole numbers, so every CPU gives the same ones.
"""

import numkong
import numpy as np
from numpy.typing import NDArray

from dmsg_catalog.space import Floats

MIDDLE = np.float32(7)  # the code of zero, which sparse vectors need exactly; codes run from 0 to 14
TINY = np.float32(1e-12)  # stands in for a scale of zero


class Nibbles:
    """A vector is the centre, plus (its codes - MIDDLE) times its own step, times each axis's reach."""

    def __init__(self, vectors: Floats) -> None:
        self._centre = vectors.mean(axis=0)
        centred = vectors - self._centre
        self._reaches = np.abs(centred).max(axis=0, initial=TINY)
        centred /= self._reaches
        packed, steps, sums = _coded(centred)
        self._codes, self._steps = numkong.dots_pack(packed, dtype="uint4"), steps.T
        self._offsets = (MIDDLE * (sums - MIDDLE * vectors.shape[1])).T

    def products(self, queries: Floats) -> Floats:
        """(queries, vectors). Between unit vectors of 384 numbers, each is off by about 0.008."""
        packed, steps, sums = _coded(queries * self._reaches)
        products: Floats = np.asarray(numkong.dots_packed(packed, self._codes)).astype(np.float32)
        products -= self._offsets
        products -= MIDDLE * sums
        products *= self._steps
        products *= steps
        products += (queries @ self._centre)[:, None]
        return products


def _coded(vectors: Floats) -> tuple[NDArray[np.uint8], Floats, Floats]:
    """The codes, two to a byte; and as columns, each vector's step and the sum of its codes."""
    steps: Floats = np.abs(vectors).max(axis=1, keepdims=True, initial=TINY)
    steps /= MIDDLE
    codes = (vectors / steps + (MIDDLE + np.float32(0.5))).astype(np.uint8)
    half = codes.shape[1] // 2
    packed = codes[:, half:].copy()
    packed[:, :half] |= codes[:, :half] << 4
    return packed, steps, codes.sum(axis=1, keepdims=True, dtype=np.float32)
