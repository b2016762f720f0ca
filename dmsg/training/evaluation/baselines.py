"""The systems that DMSG is compared with. Each ranks the items for every held-out request."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import bm25s
import numpy as np
from scipy.sparse import csr_array, hstack

from dmsg.training.data.directory import Example
from dmsg.training.evaluation.metrics import membership
from dmsg.training.evaluation.ranking import rank
from dmsg.training.evaluation.task import Task
from dmsg_catalog.space import Floats, Rows

Scorer = Callable[[slice], Floats]  # (requests, items), for a block of the held-out requests

VOTE_SHARPNESS = 15  # a train prompt 0.15 further off in cosine has about a tenth of the vote
OVERLAP_SHARPNESS = 3  # with no prompt, a train slate that is half as alike has an eighth of the vote
FUSION_OFFSET = 60  # the usual constant of reciprocal rank fusion
FUSED_RESULTS = 1_000  # of each search
EASE_PENALTY = 200
EASE_ITEMS, EASE_WORDS = 6_000, 2_000  # the commonest: EASE inverts a matrix with a row for each
EASE_LONGEST_SLATE = 100  # a wholesale order would tie every item to every other


def popularity(task: Task) -> Rows:
    counts = task.popularity.astype(np.float32)
    return rank(task, lambda block: np.broadcast_to(counts, (len(task.held_out[block]), len(counts))))


def bm25(task: Task) -> Rows:
    return rank(task, _word_scores(task))


def dense(task: Task) -> Rows:
    """Embedding search: the cosine between the request and each item's text."""
    return rank(task, _cosines(task))


def hybrid(task: Task) -> Rows:
    """BM25 and embedding search, joined by reciprocal rank fusion."""
    words, cosines = _word_scores(task), _cosines(task)

    def fused(block: slice) -> Floats:
        matched = words(block)
        return _reciprocal_ranks(cosines(block)) + _reciprocal_ranks(matched) * (matched > 0)

    return rank(task, fused)


def ridge(task: Task) -> Rows:
    """Search from a linear map of the prompt, fitted to the centres of the train slates."""
    prompts = task.train_vectors
    gram = prompts.T @ prompts + np.eye(prompts.shape[1], dtype=np.float32)
    queries = task.prompt_vectors @ np.linalg.solve(gram, prompts.T @ task.centroids).astype(np.float32)
    return rank(task, lambda block: queries[block] @ task.judge.T)


def neighbours(task: Task) -> Rows:
    """Each train slate votes for its items: the more, the nearer its prompt and the more context it holds."""
    lengths = task.members.sum(0)[:, None]

    def votes(block: slice) -> Floats:
        cosines = task.train_vectors @ task.prompt_vectors[block].T  # (train slates, requests)
        overlaps = (task.members.T @ task.given[block].T).toarray()
        weights = np.where(
            task.prompt_vectors[block].any(1),
            np.exp(VOTE_SHARPNESS * cosines + overlaps),
            (overlaps / np.sqrt(lengths)) ** OVERLAP_SHARPNESS,
        )
        return np.ascontiguousarray((task.members @ weights).T)

    return rank(task, votes)


def ease(task: Task) -> Rows:
    """A ridge regression of each item on a slate's other items (Steck, 2019), and on its prompt's words."""
    train = [example for example in task.dataset.train if len(example.rows) <= EASE_LONGEST_SLATE]
    train = train or task.dataset.train
    items = np.argsort(-task.popularity, kind="stable")[:EASE_ITEMS]
    counts = Counter(word for example in train for word in _words(example))
    vocabulary = {word: column for column, (word, _) in enumerate(counts.most_common(EASE_WORDS))}

    def features(examples: Sequence[Example], held: csr_array) -> csr_array:
        words = [Example("", tuple(vocabulary[w] for w in _words(e) if w in vocabulary)) for e in examples]
        return hstack([held[:, items], membership(words, len(vocabulary)).T], format="csr")

    seen = features(train, membership(train, len(task.judge)).T.tocsr())
    gram = (seen.T @ seen).toarray()
    gram[np.diag_indices_from(gram)] += EASE_PENALTY
    inverse = np.linalg.inv(gram)[:, : len(items)]
    weights = -inverse / inverse.diagonal()  # an item's weight on itself is moot: context is never ranked
    asked = features(task.held_out, task.given)

    def scores(block: slice) -> Floats:
        every = np.zeros((asked[block].shape[0], len(task.judge)), np.float32)
        every[:, items] = asked[block] @ weights
        return every

    return rank(task, scores)


def prompt2vec(task: Task) -> Rows:
    from dmsg.training.evaluation.prompt2vec import train_and_rank  # torch takes seconds to load

    return train_and_rank(task)


def s2s(task: Task) -> Rows:
    from dmsg.training.evaluation.s2s import train_and_decode

    return train_and_decode(task)


BASELINES: dict[str, Callable[[Task], Rows]] = {
    system.__name__: system
    for system in (popularity, prompt2vec, bm25, s2s, dense, hybrid, ridge, neighbours, ease)
}


def _cosines(task: Task) -> Scorer:
    """With no prompt, a search is for the context's texts."""
    prompted = task.prompt_vectors.any(1, keepdims=True)
    queries = np.where(prompted, task.prompt_vectors, task.given @ task.item_vectors)
    return lambda block: queries[block] @ task.item_vectors.T


def _word_scores(task: Task) -> Scorer:
    texts = task.dataset.items.table["text"].to_pylist()
    tokens = bm25s.tokenize(texts, show_progress=False)
    if not tokens.vocab:  # bm25s cannot index texts with no word in them, and all would tie
        return lambda block: np.zeros((len(task.held_out[block]), len(texts)), np.float32)
    index = bm25s.BM25()
    index.index(tokens, show_progress=False)
    asked = [
        example.prompt or " ".join(texts[row] for row in context)
        for example, context in zip(task.held_out, task.contexts, strict=True)
    ]
    queries = [index.get_tokens_ids(q) for q in bm25s.tokenize(asked, return_ids=False, show_progress=False)]
    return lambda block: np.array([index.get_scores_from_ids(query) for query in queries[block]])


def _reciprocal_ranks(scores: Floats) -> Floats:
    best = np.argsort(-scores, axis=1, kind="stable")[:, :FUSED_RESULTS]
    credit = np.zeros(scores.shape, np.float32)
    np.put_along_axis(credit, best, 1 / (FUSION_OFFSET + 1 + np.arange(best.shape[1])), 1)
    return credit


def _words(example: Example) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\w+", example.prompt.casefold())))
