"""One track over time, beside the band that it is expected to stay in."""

from dataclasses import dataclass

import numpy as np

from attribution.analysis.drift.detector import Assessment
from attribution.analysis.drift.sample import Floats, Sample
from attribution.analysis.drift.state_text import typical
from attribution.analysis.drift.tracks import Aspect

POINTS = 140
LEAST_TURNS = 5


@dataclass(frozen=True, slots=True)
class Point:
    start: float
    end: float
    turns: float
    value: float
    low: float
    high: float

    @property
    def is_outside(self) -> bool:
        return not self.low <= self.value <= self.high


@dataclass(frozen=True, slots=True)
class Profile:
    expected: float
    runs: list[list[Point]]  # Unbroken stretches.


def profile(found: Assessment, row: int, sample: Sample, ends: Floats, width: float, breaks: list[float]) -> Profile:
    """Each point covers `width` seconds, but never reaches back across a break: a step then shows as a step.

    The window is one of time, so the band widens where traffic thins.
    """
    column, scale, expected = sample.columns[found.name], found.scale, found.expectation(row)
    values, counted = (rows[row] for rows in scale.read(column))
    times, values, numbers, weights = (
        array[counted] for array in (sample.times, values, column.numbers, sample.weights)
    )
    edges = np.array([-np.inf, *sorted(breaks)]) - 1e-6
    ends = np.unique(np.r_[ends, [edge - 1e-3 for edge in edges if ends[0] < edge < ends[-1]]])
    parts = np.searchsorted(edges, ends) - 1
    starts = np.maximum(ends - width, edges[parts])
    firsts, lasts = np.searchsorted(times, starts), np.searchsorted(times, ends, "right")
    lows, highs = expected.band(np.maximum(lasts - firsts, 1).astype(float))
    aspect = scale.tracks[row].aspect
    origin, unit = (scale.low, scale.high - scale.low) if aspect is Aspect.LEVEL else (0, 1)
    runs: list[list[Point]] = [[]]
    for index, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        if runs[-1] and (last - first < LEAST_TURNS or parts[index] != parts[index - 1]):
            runs.append([])
        if last - first >= LEAST_TURNS:
            low = 0 if aspect is Aspect.RATE else origin + unit * lows[index]
            high, value = origin + unit * highs[index], origin + unit * float(values[first:last].mean())
            if aspect is Aspect.LEVEL and not low <= value <= high:
                # The tested mean is clipped to the usual range, which would hide how far the numbers went.
                value = max(value, typical(numbers[first:last]), key=lambda level: abs(level - (low + high) / 2))
            turns = float(weights[first:last].sum())
            runs[-1].append(Point(starts[index], ends[index], turns, value, low, high))
    return Profile(origin + unit * expected.mean, [run for run in runs if run])
