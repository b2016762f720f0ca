"""Intervals for rates in which users, not slates, are the independent draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import chdtrc, stdtrit

CONFIDENCE = 0.95

Interval = tuple[float, float]


@dataclass(frozen=True)
class Rate:
    """The users' total of one count over their total of another, such as clicks over slates."""

    value: float
    variance: float  # of the value
    users: int


@dataclass(frozen=True)
class Uplift:
    """An arm against the control arm. An interval is None where the users are too few to give one."""

    relative: float | None  # 0.1 is a rate a tenth higher; None where the control's rate is zero
    interval: Interval | None
    difference: float
    difference_interval: Interval | None


def rate_of(users: int, top: float, bottom: float, top_sq: float, product: float, bottom_sq: float) -> Rate:
    """From sums over users of the two counts, their squares and their product: the delta method."""
    if not bottom:
        return Rate(0, 0, 0)
    value = top / bottom
    residuals = max(0, top_sq - 2 * value * product + value**2 * bottom_sq)  # sum of (top - value * bottom)²
    return Rate(value, users / max(1, users - 1) * residuals / bottom**2, users)


def uplift_of(arm: Rate, control: Rate) -> Uplift:
    difference, variance = arm.value - control.value, arm.variance + control.variance
    relative = difference / control.value if control.value else None
    if min(arm.users, control.users) < 2 or not variance:
        return Uplift(relative, None, difference, None)
    freedom = variance**2 / sum(rate.variance**2 / (rate.users - 1) for rate in (arm, control))  # Welch's
    t = float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
    margin = t * math.sqrt(variance)
    return Uplift(relative, _fieller(arm, control, t), difference, (difference - margin, difference + margin))


def _fieller(arm: Rate, control: Rate, t: float) -> Interval | None:
    """Every r - 1 for which `arm = r * control` passes a t test. Unbounded if the control may be zero."""
    a = control.value**2 - t**2 * control.variance
    b = arm.value * control.value
    c = arm.value**2 - t**2 * arm.variance
    if a <= 0:
        return None
    root = math.sqrt(max(0, b**2 - a * c))
    return max(0, (b - root) / a) - 1, (b + root) / a - 1


def chance_of_split(users: Sequence[int], shares: Sequence[float]) -> float:
    """How often fair assignment strays this far from the shares: Pearson's chi-squared test."""
    pairs = [(count, share) for count, share in zip(users, shares, strict=True) if share]
    scale = sum(count for count, _ in pairs) / sum(shares)
    if len(pairs) < 2 or not scale:
        return 1.0
    distance = sum((count - share * scale) ** 2 / (share * scale) for count, share in pairs)
    return float(chdtrc(len(pairs) - 1, distance))
