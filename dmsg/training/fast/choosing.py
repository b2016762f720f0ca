"""Choosing a model's tuning on held-out slates."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.request import DEFAULT_FRESHNESS
from dmsg.training.fast.trial import Trial

START = Tuning(temperature=0.3, pull=0.3, apart=1)
# Each is searched in turn. The centre gathers a slate and the spread opens it, so they pay only together.
CHOICES: tuple[dict[str, tuple[float, ...]], ...] = (
    {"centre": (0, 1.5, 3), "spread": (0, 2.5, 5)},
    {"apart": (0, 0.5, 1, 1.25)},
    {"pull": (0.15, 0.3, 0.6)},
)
PARTNER_SHARES = (0, 0.3, 0.6, 0.9)
ROUNDS = 2
LEAST_GAIN = 5e-4  # a smaller one is noise
F1_WORTH = 2  # beside BertScore: the very item is worth more than one that is like it
# A slate with near-synonyms, beyond the real slates' share of such, loses this share of its F1.
TWINS_COST = 0.4
# Relevance takes a slate's items one by one, so it cannot see all that pull does to hold them together.
PULL_WORTH = 0.005

# The default freshness is the most that loses no more than this beside freshness 0, up to MOST_FRESHNESS.
LOST_F1, LOST_BERT_SCORE = 0.02, 0.04
MOST_FRESHNESS = 0.61  # distinct items over five slates: that of a draw from search's best 4 x size
# Given items leave fewer right answers, so completing a slate has an allowance of its own.
LOST_RECALL, COOLINGS = 0.003, (1, 0.7, 0.45, 0.3)
COOLER_AND_HOTTER = (0.7, 1.4)  # times the temperature: where the price of freshness is measured
TEMPERATURES, HALVINGS = (0.03, 1.5), 7


def choose_tuning(prompted: Trial, completing: Trial) -> tuple[Tuning, dict[str, float]]:
    """The trials hold slates to make from their prompts, and slates to complete. Either may be empty."""
    tuning, trial = START, prompted if prompted.cases else completing
    if not trial.cases:
        return tuning, {}
    if completing.cases:
        tuning = _best(
            tuning, {"partners": PARTNER_SHARES}, lambda each: completing.scores(each, 0)["recall"]
        )
    for _ in range(ROUNDS):
        tuning = freshest(trial, tuning)
        worth = _worth_near(trial, tuning)
        for choices in CHOICES:
            tuning = _best(tuning, choices, worth)
    tuning = freshest(trial, tuning)
    if completing.cases:
        tuning = _cooled(completing, tuning)
    return tuning, trial.scores(tuning, DEFAULT_FRESHNESS)


def freshest(trial: Trial, tuning: Tuning) -> Tuning:
    safest = trial.scores(tuning, 0)

    def affordable(scores: dict[str, float]) -> bool:
        return (
            scores["freshness"] <= MOST_FRESHNESS
            and scores["f1"] >= safest["f1"] - LOST_F1
            and scores["bert_score"] >= safest["bert_score"] - LOST_BERT_SCORE
        )

    return hottest(trial, tuning, affordable)


def _cooled(completing: Trial, tuning: Tuning) -> Tuning:
    least = completing.scores(tuning, 0)["recall"] - LOST_RECALL
    cooled = (replace(tuning, cooling=cooling) for cooling in COOLINGS)
    affordable = (each for each in cooled if completing.scores(each, DEFAULT_FRESHNESS)["recall"] >= least)
    return next(affordable, replace(tuning, cooling=COOLINGS[-1]))


def hottest(trial: Trial, tuning: Tuning, allowed: Callable[[dict[str, float]], bool]) -> Tuning:
    """At the highest temperature whose scores are allowed."""
    low, high = TEMPERATURES
    for _ in range(HALVINGS):
        middle = round((low * high) ** 0.5, 3)
        scores = trial.scores(replace(tuning, temperature=middle), DEFAULT_FRESHNESS)
        low, high = (middle, high) if allowed(scores) else (low, middle)
    return replace(tuning, temperature=low)


def _worth_near(trial: Trial, tuning: Tuning) -> Callable[[Tuning], float]:
    """Freshness is priced at the relevance that it costs here, so that unequal freshness compares."""
    real_twins = trial.twins([case.wanted.rows for case in trial.cases])

    def relevance_and_freshness(each: Tuning) -> tuple[float, float]:
        scores = trial.scores(each, DEFAULT_FRESHNESS)
        relevance = scores["bert_score"] + F1_WORTH * scores["f1"] + PULL_WORTH * each.pull
        return relevance - TWINS_COST * scores["f1"] * max(0, scores["twins"] - real_twins), scores[
            "freshness"
        ]

    (safe, stale), (bold, fresh) = (
        relevance_and_freshness(replace(tuning, temperature=scale * tuning.temperature))
        for scale in COOLER_AND_HOTTER
    )
    price = max(0, safe - bold) / max(fresh - stale, 0.01)

    def worth(each: Tuning) -> float:
        relevance, freshness = relevance_and_freshness(each)
        return relevance + price * freshness

    return worth


def _best(tuning: Tuning, choices: dict[str, tuple[float, ...]], worth: Callable[[Tuning], float]) -> Tuning:
    tunings = (
        replace(tuning, **dict(zip(choices, values, strict=True))) for values in product(*choices.values())
    )
    best = max(tunings, key=worth)
    return best if worth(best) > worth(tuning) + LEAST_GAIN else tuning
