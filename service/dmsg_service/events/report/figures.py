"""A log's figures. The tables, the plot and the JSON are all views of one Report."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from dmsg_service.events.database import open_database
from dmsg_service.events.records import EVENT_TYPES
from dmsg_service.events.report import queries
from dmsg_service.events.report.statistics import Rate, Uplift, chance_of_split, rate_of, uplift_of

FORMAT = 1
UNLIKELY_SPLIT = 0.001  # a fair split raises the warning in one report of a thousand
FEW_USERS = 100  # in an arm; below this the intervals' normal approximation is poor

Sums = dict[str, Any]  # a row of queries.ARMS


@dataclass(frozen=True)
class Arm:
    name: str
    share: float | None  # as asked for
    models: list[str]
    users: int
    slates: int
    events: dict[str, int]
    rates: dict[str, float | None]  # each event per slate, and the shares `repeated` and `empty`
    latency_ms: dict[str, float]
    uplift: dict[str, Uplift]  # in each rate, over the control arm


@dataclass(frozen=True)
class Experiment:
    name: str | None  # None for the slates served outside any experiment
    first: datetime
    last: datetime
    arms: list[Arm]  # the control arm first
    slates_without_user: int  # in an experiment, these are in no figure


@dataclass(frozen=True)
class Report:
    experiments: list[Experiment]  # oldest first; one whose shares changed is there once for each split
    empty_prompts: list[dict[str, Any]]
    warnings: list[str]
    format: int = field(default=FORMAT, init=False)


def make_report(location: str | Path, since: datetime | None = None) -> Report:
    with open_database(location, queries.COLUMNS, since) as database:
        sql = database.sql
        sql.execute(queries.PREPARE)
        ((parts,),) = sql.sql(queries.COUNT_PARTS).fetchall()
        for part in range(parts):
            first, end = (queries.HASHES * edge // parts for edge in (part, part + 1))
            sql.execute(queries.ADD_REPEATS, {"first": first, "last": end - 1})
        sql.execute(queries.SUM_PEOPLE)
        splits = defaultdict(list)
        for sums in sql.sql(queries.ARMS).to_arrow_table().to_pylist():
            splits[sums["experiment"], sums["shares"]].append(sums)
        experiments = [_experiment(name, shares, arms) for (name, shares), arms in splits.items()]

        warnings = database.warnings + [text for each in experiments for text in _doubts(each)]
        for name, users in sql.sql(queries.PEOPLE_IN_SEVERAL_ARMS).fetchall():
            warnings.append(f"In {name!r}, {users:,} users were in more than one arm.")
        ((stray,),) = sql.sql(queries.STRAY_EVENTS).fetchall()
        if stray:
            warnings.append(f"{stray:,} events name no item of a logged slate, and were left out.")
        return Report(experiments, sql.sql(queries.EMPTY_PROMPTS).to_arrow_table().to_pylist(), warnings)


def _experiment(name: str | None, split: str | None, found: list[Sums]) -> Experiment:
    shares: dict[str, float] = orjson.loads(split) if split else {}
    by_arm = {sums["arm"]: sums for sums in found}
    names = list({**shares, **by_arm})  # an arm that got no request is listed too
    control = _rates(by_arm.get(names[0], {})) if name is not None else {}
    return Experiment(
        name,
        _time(min(sums["first"] for sums in found)),
        _time(max(sums["last"] for sums in found)),
        [
            _arm(arm, shares.get(arm), by_arm.get(arm, {}), control if arm != names[0] else {})
            for arm in names
        ],
        sum(sums["without_user"] for sums in found),
    )


def _arm(name: str, share: float | None, sums: Sums, control: dict[str, Rate]) -> Arm:
    rates = _rates(sums)
    counts = {rate: [int(total) for total in (sums.get(rate) or (0, 0))[:2]] for rate in queries.RATES}
    latencies = zip(("p50", "p95", "p99"), sums.get("latency") or (), strict=False)
    return Arm(
        name,
        share,
        sorted(sums.get("models", ())),
        users=sums.get("users") or 0,
        slates=counts["empty"][1],
        events={kind: counts[kind][0] for kind in EVENT_TYPES},
        rates={rate: rates[rate].value if rate in rates else None for rate in queries.RATES},
        latency_ms={percentile: round(seconds * 1000, 3) for percentile, seconds in latencies},
        uplift={rate: uplift_of(rates[rate], control[rate]) for rate in rates if rate in control},
    )


def _rates(sums: Sums) -> dict[str, Rate]:
    """Those that have something to divide by."""
    return {
        name: rate_of(sums["users"], *sums[name])
        for name in queries.RATES
        if sums.get(name) and sums[name][1]
    }


def _doubts(experiment: Experiment) -> list[str]:
    arms = [arm for arm in experiment.arms if arm.share]
    users, shares = [arm.users for arm in arms], [arm.share or 0 for arm in arms]
    if len(arms) < 2:
        return []
    if chance_of_split(users, shares) < UNLIKELY_SPLIT:
        seen = ", ".join(f"{a.name!r} {a.users / sum(users):.1%} (asked: {a.share:.1%})" for a in arms)
        return [
            f"In {experiment.name!r}, the split of users is not the one asked for: {seen}. Some users' "
            "slates are missing or misassigned, so do not trust its uplift."
        ]
    if min(users) < FEW_USERS:
        return [f"In {experiment.name!r}, an arm has under {FEW_USERS} users, so the intervals are rough."]
    return []


def _time(microseconds: int) -> datetime:
    return datetime.fromtimestamp(microseconds // 1_000_000, UTC)
