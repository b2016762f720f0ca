from math import log2, sqrt

import numpy as np
import pytest

from dmsg.training.data.categories import category_codes
from dmsg.training.data.directory import Example
from dmsg.training.evaluation import metrics
from dmsg.training.evaluation.metrics import coverage, first_seen, freshness, judge_vectors, score_slates
from dmsg_catalog.reading import items_from_records
from dmsg_catalog.space import unit

JUDGE = np.array([[1, 0], [0.6, 0.8], [0, 1], [-1, 0]], np.float32)
CATEGORIES = np.array([0, 0, 1, -1])


def score_draws(judge, draws, wanted, categories):
    scores = {**score_slates(judge, draws, wanted, categories), "freshness": freshness(draws)}
    return {name: float(each.mean()) for name, each in scores.items()} | {
        "coverage": coverage(draws, len(judge))
    }


def score(slate, wanted):
    return score_draws(JUDGE, np.array([[slate]]), [Example("", wanted)], CATEGORIES)


def test_a_case_worked_by_hand():
    # Slot 1 meets reference 1 at 0.6 and reference 2 at 0.8; slot 2 is a hit; slot 3 is opposite or square.
    assert score([1, 2, 3], (0, 2)) == pytest.approx(
        {
            "ndcg_sim": (0.6 + 1 / log2(3)) / (1 + 1 / log2(3)),
            "map_sim": (0.8 + 1.8 / 2 + 1.8 / 3) / 3,
            "bert_score": 2 * 0.6 * 0.8 / (0.6 + 0.8),
            "category_sim": 1,
            "hit_precision": 1 / 3,
            "sameness": (0.8 - 0.6 + 0) / 3,
            "freshness": 1,
            "coverage": 3 / 4,
        }
    )
    assert score([0, 1], (0, 2))["category_sim"] == pytest.approx(1 / sqrt(2))


def test_relevance_runs_from_zero_to_one():
    for name in ("ndcg_sim", "map_sim", "bert_score", "category_sim", "hit_precision"):
        assert score([2, 0], (2, 0))[name] == pytest.approx(1)
        assert score([3], (0,))[name] == 0


def test_an_empty_slot_is_not_the_last_item():
    scores = score([2, -1], (3, 2))
    assert (scores["hit_precision"], scores["freshness"], scores["coverage"]) == (0.5, 0.5, 0.25)
    assert scores["bert_score"] == pytest.approx(0.5)


def test_first_seen():
    assert first_seen(np.array([[[0, 5], [5, 2], [2, 0]]])).tolist() == [[[1, 1], [0, 1], [0, 0]]]


def test_a_slates_score_depends_on_no_other_prompt(monkeypatch):
    monkeypatch.setattr(metrics, "BLOCK_SLOTS", 50)
    rng = np.random.default_rng(0)
    judge, categories = unit(rng.normal(size=(60, 4)).astype(np.float32)), rng.integers(-1, 4, 60)
    wanted = [Example("", tuple(rng.permutation(60)[:length])) for length in (1, 2, 5, 9, 32, 50, 3)]
    draws = rng.integers(-1, 60, (7, 3, 5))
    together = metrics.score_slates(judge, draws, wanted, categories)
    for number, example in enumerate(wanted):
        alone = metrics.score_slates(judge, draws[[number]], [Example("", example.rows[:32])], categories)
        for name, values in alone.items():
            np.testing.assert_allclose(together[name][number], values[0], atol=1e-6)


def test_the_text_judge_is_centred_pca():
    texts = unit(np.random.default_rng(0).normal(1, np.linspace(2, 0.1, 100), (300, 100)).astype(np.float32))
    left, strengths, _ = np.linalg.svd(texts - texts.mean(0), full_matrices=False)
    expected, judge = unit((left * strengths)[:, :80]), judge_vectors("text", texts, [])
    np.testing.assert_allclose(judge @ judge.T, expected @ expected.T, atol=1e-3)


def test_the_cooccurrence_judge_groups_items_that_share_slates():
    train = [Example("", rows) for rows in [(0, 1), (0, 1, 2), (3, 4), (3, 4, 5)]]
    judge = judge_vectors("cooccurrence", np.zeros((7, 3), np.float32), train)
    assert judge[0] @ judge[1] > judge[0] @ judge[2] > judge[0] @ judge[3]
    assert not judge[6].any()


def test_category_codes():
    def codes(column, values):
        records = [{"id": str(n), "title": f"Thing {n}", column: value} for n, value in enumerate(values)]
        return category_codes(items_from_records(records)[0])

    assert codes("Category", ["a", None, "b", "a"]).tolist() == [0, -1, 1, 0]
    assert codes("category", [["a", "b"], ["a"], ["a", "b"]]).tolist() == [0, 1, 0]
    assert codes("brand", ["a", "b"]) is None
