from dataclasses import replace

import numpy as np
import pytest

from dmsg.errors import DataError
from dmsg.training.data.directory import Example
from dmsg.training.evaluation import prompt2vec, ranking, s2s
from dmsg.training.evaluation.baselines import BASELINES
from dmsg.training.evaluation.metrics import freshness
from dmsg.training.evaluation.plan import SEARCHES, TRAINED, Plan
from dmsg.training.evaluation.task import make_tasks
from dmsg_catalog.reading import items_from_records


def on_topic(task, ranked):
    return np.mean(ranked[:, : task.size] // 20 == [[example.rows[0] // 20] for example in task.held_out])


def train_for(monkeypatch, steps):
    for module in (prompt2vec, s2s):
        monkeypatch.setattr(module, "STEPS", steps)
        monkeypatch.setattr(module, "BATCH", 16)


def test_the_default_plan_names_every_baseline():
    assert set(Plan().baselines) == set(BASELINES)


@pytest.mark.parametrize("name", SEARCHES + TRAINED)
def test_a_baseline_finds_the_prompts_topic(task, name, monkeypatch):
    train_for(monkeypatch, 60)
    ranked = BASELINES[name](task)
    assert on_topic(task, ranked) > 0.95
    assert all(len(set(row)) == len(row) for row in ranked)
    if name in ("neighbours", "s2s"):  # these know which of a topic's items the slates use
        assert np.mean(ranked[:, : task.size] % 20 < 6) > 0.95


@pytest.mark.parametrize("name", TRAINED)
def test_training_is_seeded_and_never_sees_held_out_items(task, name, monkeypatch):
    train_for(monkeypatch, 3)
    blinded = replace(task, held_out=[Example(e.prompt, (0,)) for e in task.held_out])
    vars(blinded).update(prompt_vectors=task.prompt_vectors, train_vectors=task.train_vectors)
    assert np.array_equal(BASELINES[name](task), BASELINES[name](blinded))


def test_popularity_ranks_by_train_slates_then_by_row(task):
    counts = np.bincount([row for example in task.dataset.train for row in example.rows], minlength=120)
    assert BASELINES["popularity"](task)[7].tolist() == sorted(range(120), key=lambda row: -counts[row])


@pytest.mark.parametrize("name", BASELINES)
def test_one_train_slate_and_texts_without_words(task, name, monkeypatch):
    train_for(monkeypatch, 3)
    items, _ = items_from_records([{"id": str(row), "title": chr(0x1F400 + row)} for row in range(120)])
    dataset = replace(task.dataset, items=items, train=[Example("topic1", (5,))])
    assert len(set(BASELINES[name](replace(task, dataset=dataset))[0, :4])) == 4


def test_bm25_answers_prompts_with_no_known_word(task):
    held_out = [Example(prompt, (0,)) for prompt in ("the", "?", "unheard", "thing77")]
    assert BASELINES["bm25"](replace(task, held_out=held_out, contexts=[()] * 4))[3, 0] == 77
    assert BASELINES["bm25"](replace(task, held_out=held_out[:2], contexts=[(), ()])).shape == (2, 120)


def test_ranking_in_blocks_changes_nothing(task, monkeypatch):
    scores = np.random.default_rng(0).integers(0, 30, (120, 120)).astype(np.float32)
    monkeypatch.setattr(ranking, "BLOCK_SCORES", 120 * 7)
    monkeypatch.setattr(ranking, "DEPTH", 3)
    expected = np.argsort(-scores, axis=1, kind="stable")[:, :12]
    assert np.array_equal(ranking.rank(task, lambda block: scores[block]), expected)


@pytest.mark.parametrize("target", [0.2, 0.22, 0.45, 0.6, 0.9])
def test_shuffling_meets_any_freshness(target):
    pool = ranking.pool_for(target, 5, 250)
    draws = ranking.shuffled_slates(np.tile(np.arange(250), (2000, 1)), 5, pool)
    assert freshness(draws).mean() == pytest.approx(target, abs=0.005)
    assert draws.max() == np.ceil(pool) - 1
    assert (np.diff(np.sort(draws)) > 0).all()


def test_the_cooccurrence_judge_leaves_out_what_train_never_holds(task):
    def held_out(*slates, max_prompts=10):
        dataset = replace(task.dataset, test=[Example("a", rows) for rows in slates])
        made, _ = make_tasks(
            dataset,
            task.item_vectors,
            task.embed_texts,
            split="test",
            size=2,
            judge="cooccurrence",
            max_prompts=max_prompts,
        )
        return [example.rows for example in made.held_out]

    assert held_out((19, 0), (19,), (1, 2)) == [(0,), (1, 2)]
    assert len(held_out((0,), (1,), (2,), max_prompts=2)) == 2
    with pytest.raises(DataError, match="--judge"):
        held_out((19,))
