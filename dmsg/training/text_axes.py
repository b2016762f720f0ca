"""The item encoder of a text model: the leading principal axes of the items' text vectors."""

import numpy as np

from dmsg.inference.items import ItemEncoder
from dmsg_catalog.space import Floats

LATENT_DIM = 80  # as in the paper


def fit_text(texts: Floats) -> ItemEncoder:
    mean = texts.mean(0, dtype=np.float64).astype(np.float32)
    centred = texts - mean
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :LATENT_DIM]
    nothing = np.zeros((0, axes.shape[1]), np.float32)
    return ItemEncoder(axes.copy(), -mean @ axes, np.zeros(0, np.uint64), nothing, nothing[:, 0])
