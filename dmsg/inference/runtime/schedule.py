"""The noise schedule, and DDIM (eta 0) as two numbers a step."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dmsg_catalog.space import Floats

TRAIN_STEPS = 1_000


def cosine_signal() -> NDArray[np.float64]:
    """abar_t, the share of signal left at each training step. It is exactly zero at the last."""
    signal = np.cos((np.arange(TRAIN_STEPS + 1) / TRAIN_STEPS + 0.008) / 1.008 * np.pi / 2) ** 2
    signal[-1] = 0
    return np.asarray(signal[1:] / signal[0])


@dataclass(frozen=True)
class Steps:
    """Step i asks the network for v at `times[i]`, then sets x = keep[i] * x + move[i] * v."""

    times: Floats
    keep: Floats
    move: Floats


def ddim_steps(signal: NDArray[np.float64], count: int) -> Steps:
    """`count` evenly spaced steps, from pure noise to a clean sample.

    With abar = cos^2(angle), predicting x0 and eps from v and mixing them at the next noise level
    is a rotation of (x, v) through the difference of the two angles.
    """
    times = np.round(len(signal) * np.arange(count, 0, -1) / count).astype(int) - 1
    angles = np.arccos(np.sqrt(np.append(signal[times], 1)))
    turn = np.diff(angles)
    return Steps(*(values.astype(np.float32) for values in (times, np.cos(turn), np.sin(turn))))
