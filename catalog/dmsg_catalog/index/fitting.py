"""Building the approximate index, and choosing its search effort from the recall that it measures."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import faiss
import numpy as np

from dmsg_catalog.index.approximate import ApproximateIndex, Cells, Popular
from dmsg_catalog.index.keys import Keys
from dmsg_catalog.index.listed import RowCodes
from dmsg_catalog.items.records import CHUNK
from dmsg_catalog.space import Floats, KeyLayout, Progress, Rows, unit

CELLS_PER_ROOT = 3  # cells, for each unit of the square root of the number of items
SAMPLE_PER_CELL = 40
CLUSTERING_ROUNDS = 10
CLUSTERED_AXES = 96  # cells are drawn in so many principal axes of the keys, at a fifth of the cost
POPULAR = 4_096  # rows
CODE_BITS = 4
SINGLE_AXES, PAIRED_AXES = 64, 128  # 128 codes in all, so 64 bytes an item

TRIALS = 100  # queries of each kind that measure recall
PRIOR_TEXT, PRIOR_POPULARITY = 0.5, 0.5  # their weights in a trial prior, beside a latent's 1
WANTED, FOUND = 10, 100  # recall is the share of a query's true best ten that are among the hundred found
TIE = 1e-5
TARGET_RECALL = 0.95
PROBES = (96, 128, 192, 256, 384, 512)  # fewer would save little time, and leave no margin


def build_index(keys: Keys, latent_dim: int, progress: Progress) -> ApproximateIndex:
    """Reads the keys a chunk at a time."""
    total, rng = len(keys), np.random.default_rng(0)
    layout, count = KeyLayout(latent_dim, keys.shape[1]), round(CELLS_PER_ROOT * total**0.5)
    progress("clustering", 0, 1)
    sample = _sample(keys, count * SAMPLE_PER_CELL, rng)
    some = rng.choice(len(sample), min(len(sample), CHUNK), replace=False)
    project = _projection(sample[some])
    finder, homes = _cells(project(sample), count)
    means = np.stack([sample[homes == cell].mean(axis=0) for cell in range(finder.ntotal)])

    residuals = sample[some] - means[homes[some]]
    axes = _axes(residuals)
    width = axes.shape[1]
    quantizer = faiss.IndexFlatIP(width)
    quantizer.add(means @ axes)
    plain = faiss.IndexIVFPQ(quantizer, width, len(means), width // 2, CODE_BITS, faiss.METRIC_INNER_PRODUCT)
    plain.pq.train(residuals @ axes)
    plain.is_trained = True
    trials = trial_queries(sample, layout, rng)
    del sample
    progress("clustering", 1, 1)

    top = np.full((len(trials), WANTED), -np.inf, np.float32)
    cells, popularity = np.empty(total, np.uint16), np.empty(total, np.float32)
    for start in range(0, total, CHUNK):
        chunk = keys[start : start + CHUNK]
        homes = finder.assign(project(chunk), 1).ravel()
        cells[start : start + CHUNK] = homes
        popularity[start : start + CHUNK] = chunk[:, layout.popularity].ravel()
        turned = chunk @ axes
        plain.add_core(len(turned), faiss.swig_ptr(turned), None, faiss.swig_ptr(homes))
        top = top_scores(top, trials @ chunk.T)
        progress("indexing", start + len(chunk), total)

    codes: Any = faiss.IndexIVFPQFastScan(plain)
    codes.orig_invlists = None  # it would dangle once `plain` is freed
    codes.referenced_objects = [quantizer]
    popular = Popular(_most_popular(popularity), keys, latent_dim)
    index = ApproximateIndex(
        codes, RowCodes(codes), axes, Cells(means, cells, latent_dim), popular, PROBES[0], recall=0.0
    )
    return _tuned(index, keys, trials, top)


def trial_queries(sample: Floats, layout: KeyLayout, rng: np.random.Generator) -> Floats:
    """Like a model's: TRIALS by text alone, then as many priors. Each is an item blurred with two others."""
    item, first, second = sample[rng.integers(len(sample), size=(3, 2 * TRIALS))]
    blurred = item + (first - second) / 2
    latents, texts = unit(blurred[:, layout.latent]), unit(blurred[:, layout.text])
    by_text = [layout.query(text=text) for text in texts[:TRIALS]]
    priors = [
        layout.query(latent=latent, text=PRIOR_TEXT * text, popularity=PRIOR_POPULARITY)
        for latent, text in zip(latents[TRIALS:], texts[TRIALS:], strict=True)
    ]
    return np.array(by_text + priors)


def top_scores(top: Floats, scores: Floats) -> Floats:
    """(queries, WANTED): the highest among the scores so far and some more."""
    return np.partition(np.hstack([top, scores]), -WANTED, axis=1)[:, -WANTED:].copy()


def share_found(scores: Floats, top: Floats) -> float:
    """How many of a query's true `top` scores are among those found. A row that ties counts too."""
    return min(1.0, np.count_nonzero(scores >= top.min() - TIE) / len(top))


def _tuned(index: ApproximateIndex, keys: Keys, trials: Floats, top: Floats) -> ApproximateIndex:
    """With the fewest probes at which both kinds of query reach the target. Its recall is the worse one's."""
    threads = faiss.omp_get_max_threads()
    for probes in PROBES:
        index = replace(index, probes=probes)
        shares = [
            share_found(keys[index.best(query[None], FOUND, None)] @ query, wanted)
            for query, wanted in zip(trials, top, strict=True)
        ]
        index = replace(index, recall=float(min(np.mean(shares[:TRIALS]), np.mean(shares[TRIALS:]))))
        if index.recall >= TARGET_RECALL:
            break
    faiss.omp_set_num_threads(threads)  # searching set it to one
    return index


def _most_popular(popularity: Floats) -> Rows:
    """Ascending. There are none where all items are equally popular."""
    count = min(POPULAR, len(popularity) - 1)
    return np.flatnonzero(popularity > np.partition(popularity, -count - 1)[-count - 1])


def _projection(keys: Floats) -> Callable[[Floats], Floats]:
    """From keys to their direction, seen from the centre, in the strongest axes."""
    centre = keys.mean(axis=0)
    axes = np.ascontiguousarray(_principal(keys - centre)[:, :CLUSTERED_AXES])
    return lambda others: unit(others @ axes - centre @ axes)


def _cells(points: Floats, count: int) -> tuple[Any, Rows]:
    """A FAISS index of the centres of at most `count` cells, none of them empty, and each point's cell."""
    kmeans = faiss.Kmeans(
        points.shape[1], count, niter=CLUSTERING_ROUNDS, spherical=True, min_points_per_centroid=1
    )
    kmeans.train(points)
    used, homes = np.unique(kmeans.assign(points)[1], return_inverse=True)
    finder = faiss.IndexFlatIP(points.shape[1])
    finder.add(np.asarray(kmeans.centroids)[used])
    return finder, homes


def _principal(vectors: Floats) -> Floats:
    """Their principal axes as columns, the strongest first."""
    axes: Floats = np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1]
    return axes


def _axes(residuals: Floats) -> Floats:
    """The directions that the codes describe. Every code describes two neighbouring columns.

    Each of the strongest directions gets a code to itself, so the column beside it is zero. The next ones
    share a code in pairs, and the weakest are left out: a search's time goes in reading codes.
    """
    principal = _principal(residuals)
    singles, pairs = principal[:, :SINGLE_AXES], principal[:, SINGLE_AXES : SINGLE_AXES + PAIRED_AXES]
    split, padding = 2 * singles.shape[1], pairs.shape[1] % 2
    axes = np.zeros((len(principal), split + pairs.shape[1] + padding), np.float32)
    axes[:, :split:2], axes[:, split : split + pairs.shape[1]] = singles, pairs
    return axes


def _sample(keys: Keys, count: int, rng: np.random.Generator) -> Floats:
    rows: Rows = np.sort(rng.choice(len(keys), min(count, len(keys)), replace=False))
    sample = np.empty((len(rows), keys.shape[1]), np.float32)
    for start in range(0, len(rows), CHUNK):
        sample[start : start + CHUNK] = keys[rows[start : start + CHUNK]]
    return sample
