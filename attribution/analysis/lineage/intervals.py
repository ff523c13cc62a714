"""Estimates with 95% intervals."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from attribution.analysis.drift.sample import Floats
from attribution.analysis.proportions import Z_95, wilson_interval

LEAST_VALUES = 8


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float
    high: float

    def __sub__(self, other: Self) -> "Estimate":
        """Newcombe's method, which also holds for asymmetric intervals."""
        difference = self.value - other.value
        below = math.hypot(self.value - self.low, other.high - other.value)
        above = math.hypot(self.high - self.value, other.value - other.low)
        return Estimate(difference, difference - below, difference + above)

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def share_estimate(hits: int, total: int) -> Estimate | None:
    return Estimate(hits / total, *wilson_interval(hits, total)) if total else None


def mean_estimate(mean: float, deviation: float, count: int) -> Estimate | None:
    if count < LEAST_VALUES:
        return None
    # Student's t, to within 2% from eight values on.
    reach = (Z_95 + 2.7 / (count - 1)) * deviation / math.sqrt(count)
    return Estimate(mean, mean - reach, mean + reach)


def quantile_estimate(values: Floats, share: float = 0.5) -> Estimate | None:
    """Uses only ranks, so it holds for any distribution. None if there are too few values."""
    count = len(values)
    reach = Z_95 * math.sqrt(count * share * (1 - share))
    low, high = math.floor(count * share - reach + 0.5) - 1, math.ceil(count * share + reach - 0.5)
    if count < LEAST_VALUES or low < 0 or high >= count:
        return None
    ordered = np.sort(values)
    return Estimate(float(np.quantile(ordered, share)), float(ordered[low]), float(ordered[high]))
