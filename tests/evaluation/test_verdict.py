from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from dmsg.training.evaluation.baselines import dense, popularity
from dmsg.training.evaluation.metrics import freshness
from dmsg.training.evaluation.ranking import shuffled_slates, top_slates
from dmsg.training.evaluation.verdict import decide, margin_of_mean


@pytest.fixture(scope="module")
def oracle(task):
    """A ranking that starts with each held-out slate."""
    return np.array([[*e.rows, *(row for row in range(120) if row not in e.rows)] for e in task.held_out])


def test_the_right_slates_beat_search(task, oracle):
    verdict = decide(task, top_slates(oracle, 4), {"dense": dense(task)})
    assert verdict.outcome == "better"
    assert verdict.summary.startswith(
        "DMSG beats search on this data. At freshness 0.20 its bert_score is 1.000"
    )


def test_one_stronger_search_decides(task, oracle):
    verdict = decide(task, top_slates(dense(task), 4), {"weak": popularity(task), "strong": oracle})
    assert verdict.outcome == "worse"
    assert [(c.baseline, c.outcome) for c in verdict.comparisons] == [("strong", "worse"), ("weak", "better")]
    assert "shuffled strong search" in verdict.summary


def test_search_against_itself_is_undecided_at_equal_freshness(task):
    draws = shuffled_slates(dense(task)[::-1], 4, 9.5)[::-1]
    verdict = decide(task, draws, {"dense": dense(task)})
    assert verdict.outcome == "undecided"
    assert verdict.comparisons[0].freshness == pytest.approx(freshness(draws).mean(), abs=0.01)


def test_one_prompt_decides_nothing(task, oracle):
    single = replace(task, held_out=task.held_out[:1], contexts=[()])
    assert decide(single, top_slates(oracle[:1], 4), {"dense": dense(task)[:1]}).outcome == "undecided"


def test_the_margin_is_students_and_repeats_of_a_prompt_do_not_narrow_it():
    values, prompts = np.random.default_rng(0).normal(size=12), list("abcdefghijkl")
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert margin_of_mean(values, prompts) == pytest.approx((high - low) / 2)
    assert margin_of_mean(np.tile(values, 9), prompts * 9) == pytest.approx((high - low) / 2)
