"""Building the approximate index, and choosing its search effort from the recall that it measures."""

from dataclasses import replace
from typing import Any

import faiss
import numpy as np

from dmsg_catalog.index.approximate import ApproximateIndex
from dmsg_catalog.index.exact import DEPTH, ExactIndex
from dmsg_catalog.index.keys import Keys
from dmsg_catalog.items.records import CHUNK
from dmsg_catalog.space import Floats, Progress, Rows, unit

SAMPLE_PER_CELL = 40
CODES_OF_A_KIND = 64
TRIALS, TRIAL_SLOTS = 100, 5  # slates whose slots measure recall
TARGET_RECALL = 0.975
PROBES = (96, 112, 128, 160, 192, 256, 384, 512)  # fewer would save little time, and leave no margin


def build_index(keys: Keys, latent_dim: int, progress: Progress) -> ApproximateIndex:
    """Reads the keys a chunk at a time. Cells cluster the latents alone, at a sixth of the cost."""
    total, rng = len(keys), np.random.default_rng(0)
    count = round(3 * total**0.5)
    progress("clustering", 0, 1)
    sample = _sample(keys, count * SAMPLE_PER_CELL, rng)
    kmeans = faiss.Kmeans(latent_dim, count, niter=10, spherical=True, min_points_per_centroid=1)
    kmeans.train(np.ascontiguousarray(sample[:, :latent_dim]))
    homes = kmeans.assign(sample[:, :latent_dim])[1]
    used, homes = np.unique(homes, return_inverse=True)
    means = np.stack([sample[homes == cell].mean(axis=0) for cell in range(len(used))])
    finder = faiss.IndexFlatIP(latent_dim)
    finder.add(np.asarray(kmeans.centroids)[used])

    some = rng.choice(len(sample), min(len(sample), CHUNK), replace=False)
    residuals = sample[some] - means[homes[some]]
    axes = _axes(residuals)
    width = axes.shape[1]
    quantizer = faiss.IndexFlatIP(width)
    quantizer.add(means @ axes)
    plain = faiss.IndexIVFPQ(quantizer, width, len(means), width // 2, 4, faiss.METRIC_INNER_PRODUCT)
    plain.pq.train(residuals @ axes)
    plain.is_trained = True
    latents, shared = trial_slates(sample, latent_dim, rng)
    del sample
    progress("clustering", 1, 1)

    best = np.full(latents.shape[:2], -np.inf, np.float32)
    cells = np.empty(total, np.uint16)
    for start in range(0, total, CHUNK):
        chunk = keys[start : start + CHUNK]
        homes = finder.assign(chunk[:, :latent_dim], 1).ravel()
        cells[start : start + CHUNK] = homes
        turned = chunk @ axes
        plain.add_core(len(turned), faiss.swig_ptr(turned), None, faiss.swig_ptr(homes))
        best = np.maximum(best, best_scores(chunk, latents, shared))
        progress("indexing", start + len(chunk), total)

    codes: Any = faiss.IndexIVFPQFastScan(plain)
    codes.orig_invlists = None  # it would dangle once `plain` is freed
    codes.referenced_objects = [quantizer]
    index = ApproximateIndex(codes, axes, means, ExactIndex(means, latent_dim), cells, PROBES[0], 0.0)
    threads = faiss.omp_get_max_threads()
    for probes in PROBES:
        index = replace(index, probes=probes)
        index = replace(index, recall=_recall(index, keys, latents, shared, best))
        if index.recall >= TARGET_RECALL:
            break
    faiss.omp_set_num_threads(threads)  # searching set it to one
    return index


def trial_slates(sample: Floats, latent_dim: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Latents (trials, slots, latent_dim) and shared queries (trials, key_dim) like a model's.

    Each is an item blurred with two others, and a slot leans a little towards its prompt.
    """

    def blurred(*shape: int) -> Floats:
        item, first, second = sample[rng.integers(len(sample), size=(3, *shape))]
        return unit(item + (first - second) / 2)

    prompts = blurred(TRIALS)
    latents = unit(blurred(TRIALS, TRIAL_SLOTS)[..., :latent_dim])
    latents += unit(prompts[:, None, :latent_dim]) / 2
    return unit(latents), prompts


def best_scores(keys: Floats, latents: Floats, shared: Floats) -> Floats:
    """(trials, slots): each slot's highest score among these keys."""
    trials, slots, latent_dim = latents.shape
    scores = (latents.reshape(-1, latent_dim) @ keys[:, :latent_dim].T).reshape(trials, slots, -1)
    scores += (shared @ keys.T)[:, None]
    best: Floats = scores.max(axis=2)
    return best


def _axes(residuals: Floats) -> Floats:
    """The residuals' principal axes, in pairs: a code covers one of the strongest and a zero, or two weaker.

    A search's time goes in reading codes, and the latent repeats much of the text, so 64 bytes an item do.
    """
    principal = np.linalg.eigh(residuals.T @ residuals)[1][:, ::-1]
    strong, weak = principal[:, :CODES_OF_A_KIND], principal[:, CODES_OF_A_KIND : 3 * CODES_OF_A_KIND]
    split = 2 * strong.shape[1]
    axes = np.zeros((len(principal), split + weak.shape[1] + weak.shape[1] % 2), np.float32)
    axes[:, :split:2], axes[:, split : split + weak.shape[1]] = strong, weak
    return axes


def _recall(index: ApproximateIndex, keys: Keys, latents: Floats, shared: Floats, best: Floats) -> float:
    """The share of slots whose shortlist holds their exact best item, or one that ties with it."""
    hits = 0
    for trial in range(len(latents)):
        rows = index.search(latents[trial], shared[trial], DEPTH + TRIAL_SLOTS, None).rows
        found = best_scores(keys[rows], latents[trial, None], shared[trial, None])
        hits += int((found >= best[trial] - 1e-5).sum())
    return hits / best.size


def _sample(keys: Keys, count: int, rng: np.random.Generator) -> Floats:
    rows: Rows = np.sort(rng.choice(len(keys), min(count, len(keys)), replace=False))
    sample = np.empty((len(rows), keys.shape[1]), np.float32)
    for start in range(0, len(rows), CHUNK):
        sample[start : start + CHUNK] = keys[rows[start : start + CHUNK]]
    return sample
