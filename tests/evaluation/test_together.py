from dataclasses import replace
from itertools import combinations
from math import log

import numpy as np
import pytest

from dmsg.errors import DataError
from dmsg.training.data.directory import Example
from dmsg.training.evaluation import together
from dmsg.training.evaluation.baselines import BASELINES
from dmsg.training.evaluation.plan import PROMPT_ONLY
from dmsg.training.evaluation.ranking import top_slates
from dmsg.training.evaluation.task import make_tasks


def tasks_of(task, **parts):
    options = {"split": "validation", "size": 4, "judge": "text", "max_prompts": 1000}
    return make_tasks(replace(task.dataset, **parts), task.item_vectors, task.embed_texts, **options)


def unprompted(examples):
    return [Example("", example.rows) for example in examples]


def test_lift_and_twins_are_as_defined(task, monkeypatch):
    monkeypatch.setattr(together, "BLOCK_ITEMS", 7)
    rng, train = np.random.default_rng(0), [set(example.rows) for example in task.dataset.train]
    draws = np.array([[rng.choice(120, 4, replace=False) for _ in range(2)] for _ in range(30)])
    draws[0, 0], draws[1, 0, 2:], draws[2, 0, 1:] = (0, 1, 2, 21), -1, -1

    def count(*rows):
        return sum(slate.issuperset(rows) for slate in train)

    lifts, twins = together.lift(task, draws), together.twins(task, draws)
    for place in np.ndindex(30, 2):
        if pairs := list(combinations([row for row in draws[place] if row >= 0], 2)):
            ratios = [log((count(a, b) + 0.5) / (count(a) * count(b) / 120 + 0.5)) for a, b in pairs]
            assert lifts[place] == pytest.approx(np.mean(ratios))
            assert twins[place] == any(task.item_vectors[a] @ task.item_vectors[b] > 0.7 for a, b in pairs)
    assert np.isnan([lifts[2, 0], twins[2, 0]]).all() and 0 < np.nanmean(twins) < 1


def test_half_of_each_slate_is_given_and_the_rest_is_scored(tasks):
    task, halved = tasks
    for whole, context, rest in zip(task.held_out, halved.contexts, halved.held_out, strict=True):
        assert len(context) == 2 and sorted(context + rest.rows) == sorted(whole.rows)
    draws = np.array(
        [[[e.rows[0], *given, -1]] for e, given in zip(halved.held_out, halved.contexts, strict=True)]
    )
    assert (together.completion(halved, draws) == 0.5).all()
    assert (together.f1(task, draws) == 0.75).all()


@pytest.mark.parametrize("name", sorted(set(BASELINES) - {*PROMPT_ONLY, "popularity"}))
def test_with_no_prompts_a_baseline_completes_from_the_context(task, name):
    data = task.dataset
    main, halved = tasks_of(task, train=unprompted(data.train), validation=unprompted(data.validation))
    assert main is halved
    slates = top_slates(BASELINES[name](main), 4)
    for slate, context in zip(slates[:, 0], main.contexts, strict=True):
        assert not set(slate) & set(context) and (slate // 20 == context[0] // 20).all()
    if name in ("ease", "neighbours"):  # they have learned which six of a topic's items are used
        assert together.completion(main, slates).mean() == 1


def test_single_items_with_no_prompt_cannot_be_scored(task):
    with pytest.raises(DataError, match="needs a prompt, or two items"):
        tasks_of(task, validation=[Example("", (1,))])
    assert tasks_of(task, validation=[Example("topic1", (1,))])[1] is None
