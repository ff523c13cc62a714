"""The test: windows of a growing number of turns, each against the turns before it."""

import math
from dataclasses import dataclass

import numpy as np

from attribution.analysis.drift.sample import DAY, HOUR, Flags, Floats, Integers
from attribution.analysis.drift.tracks import Aspect, Track

WINDOWS = np.unique(np.round(8 * 2 ** np.arange(0, 10.5, 0.5)).astype(np.intp))
LEAST_REFERENCE = 100
# The reference stops growing once it has both, so that a slow ramp is not absorbed.
FULL_REFERENCE_DAYS, FULL_REFERENCE_TURNS = 14, 2000
FALSE_ALARMS_A_MONTH = 0.01
MOST_LOOKS_A_MONTH = 30 * 24 * 60
# A few faults in a row fill a short window, so a busy worker's rates stray by chance far more often.
RATE_LOOKS_FACTOR = 10
# The harmless wobble to assume, by days of calibration. Fewer days have shown fewer cycles, so allow more.
ASSUMED_WOBBLE = ((1, 0.04), (5, 0.028), (math.inf, 0.022))
LEAST_LEVEL_VARIANCE = 0.02
# A level is tested as a Bernoulli variable, which overrates a few extreme values, so this many turns are discounted.
DISCOUNTED_LEVEL_TURNS = 3
# From this traffic on, long windows lie within one hour, whose wobble then does not average out.
BUSY_TURNS_A_MONTH, BUSY_FACTOR = 300_000, 1.6
# A daily cycle plus chance can carry a short window out of its band. So the window must also differ from the turns just
# before it, which share that cycle, by this share of the threshold.
SUDDENNESS = 0.7
SHORT_WINDOW = 1024
PRECEDING_SECONDS, LEAST_PRECEDING, MOST_PRECEDING = 3 * HOUR, 200, 1024


def divergence(share: Floats, expected: Floats) -> Floats:
    """The Kullback-Leibler divergence of two Bernoulli distributions."""
    share, expected = (np.minimum(np.maximum(value, 1e-12), 1 - 1e-12) for value in (share, expected))
    found: Floats = share * np.log(share / expected) + (1 - share) * np.log((1 - share) / (1 - expected))
    return found


def contrast(count: Floats, mean: Floats, other_count: Floats, other_mean: Floats) -> Floats:
    """The log-likelihood ratio of two separate means against one pooled mean."""
    pooled = (count * mean + other_count * other_mean) / np.maximum(count + other_count, 1e-9)
    return count * divergence(mean, pooled) + other_count * divergence(other_mean, pooled)


def usable(counts: Floats, discount: Floats | float, wobble: Floats | float, is_busy: bool) -> Floats:
    """How many independent turns a window is worth."""
    counts = np.maximum(counts - discount, 0)
    found: Floats = counts / np.maximum(1 + counts * wobble, counts * wobble * BUSY_FACTOR * is_busy)
    return found


def calibration_end(times: Floats) -> int:
    """The end of the older half, which sets scales and allowances, so that a later change cannot affect them."""
    half = min(len(times) // 2, int(np.searchsorted(times, (times[0] + times[-1]) / 2)))
    return min(max(half, LEAST_REFERENCE), reference_end(times))


def reference_end(times: Floats) -> int:
    covered = int(np.searchsorted(times, times[0] + FULL_REFERENCE_DAYS * DAY))
    return min(max(covered, FULL_REFERENCE_TURNS), len(times))


@dataclass(frozen=True, slots=True)
class Expectation:
    """What one track should be, and how far a window may stray from that."""

    mean: float
    count: float
    dispersion: float
    discount: float
    wobble: float
    is_busy: bool
    threshold: float

    @property
    def deviation(self) -> float:
        return math.sqrt(self.dispersion * self.mean * (1 - self.mean))

    def evidence(self, counts: Floats, means: Floats) -> Floats:
        counts = usable(counts, self.discount, self.wobble, self.is_busy)
        return contrast(counts, means, np.array(self.count), np.array(self.mean)) / self.dispersion

    def band(self, counts: Floats) -> tuple[Floats, Floats]:
        """The means that raise no alarm in windows of these sizes."""
        # Searches for both edges at once, in steps 24 times finer each round.
        step = np.array([0 - self.mean, 1 - self.mean])[:, None, None]
        inside = np.full((2, len(counts), 1), self.mean)
        for _ in range(3):
            step = step / 24
            quiet = self.evidence(counts[:, None], inside + step * np.arange(1, 24)) <= self.threshold
            inside = inside + step * quiet.sum(axis=2, keepdims=True)
        low, high = np.clip(inside + step, 0, 1)[:, :, 0]
        return low, high


class Ladder:
    """Running totals of a series' tracks. Results have a row for each track and a column for each stretch."""

    def __init__(
        self, times: Floats, tracks: tuple[Track, ...], values: Floats, counted: Flags, calibrated: int, a_month: float
    ) -> None:
        self.times, self.size = times, len(times)
        self.reference_end = reference_end(times)
        self._counts, self._sums = (_running(rows) for rows in (counted, values))
        self._rises_only = np.array([[track.aspect is Aspect.RATE] for track in tracks])
        # A young series has a wide allowance already.
        self.is_busy = bool(a_month > BUSY_TURNS_A_MONTH and times[calibrated - 1] - times[0] >= DAY)
        most_looks = MOST_LOOKS_A_MONTH * (RATE_LOOKS_FACTOR if self._rises_only.all() else 1)
        looks = min(max(a_month, LEAST_REFERENCE), most_looks)
        self.threshold = math.log(len(tracks) * looks / FALSE_ALARMS_A_MONTH)

        count, mean = self.stretch(np.array([0]), np.array([calibrated]))
        widest = mean * (1 - mean)
        variance = (values[:, :calibrated] ** 2).sum(axis=1, keepdims=True) / np.maximum(count, 1) - mean**2
        is_level = np.array([[track.aspect is Aspect.LEVEL] for track in tracks])
        variance = np.where(is_level, np.maximum(variance, LEAST_LEVEL_VARIANCE), widest)
        self.dispersion = np.where(is_level, np.minimum(variance / np.maximum(widest, 1e-9), 1), 1)
        self.discount = is_level * float(DISCOUNTED_LEVEL_TURNS)
        days = (times[calibrated - 1] - times[0]) / DAY
        assumed = next(wobble for most_days, wobble in ASSUMED_WOBBLE if days < most_days)
        self.wobble = np.maximum(assumed * widest, self._hourly_wobble(times[:calibrated], mean, variance))

    def _hourly_wobble(self, times: Floats, mean: Floats, variance: Floats) -> Floats:
        """How much more the hours differ than chance explains, as a share of the variance."""
        edges = np.r_[0, np.flatnonzero(np.diff(np.floor(times / HOUR))) + 1, len(times)]
        counts, means = self.stretch(edges[:-1], edges[1:])
        excess = (counts * (means - mean) ** 2 / np.maximum(variance, 1e-9) - 1) * (counts > 0)
        doubt = 2 * excess.std(axis=1, keepdims=True) * math.sqrt(len(edges))
        found: Floats = (excess.sum(axis=1, keepdims=True) - doubt) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return found

    def stretch(self, starts: Integers, ends: Integers, rows: slice = slice(None)) -> tuple[Floats, Floats]:
        """Counts and means."""
        counts, sums = (totals[rows, ends] - totals[rows, starts] for totals in (self._counts, self._sums))
        return counts, sums / np.maximum(counts, 1)

    def before(self, starts: Integers, rows: slice = slice(None)) -> tuple[Floats, Floats]:
        return self.stretch(np.array([0]), np.minimum(starts, self.reference_end), rows)

    def evidence(
        self, starts: Integers, end: int | Integers, rows: slice = slice(None), allowance: bool = True
    ) -> Floats:
        """The evidence that the turns from each start to `end` differ from the reference before them."""
        counts, means = self.stretch(starts, np.atleast_1d(end), rows)
        reference_counts, reference_means = self.before(starts, rows)
        if allowance:
            counts = usable(counts, self.discount[rows], self.wobble[rows], self.is_busy)
        found = contrast(counts, means, reference_counts, reference_means) / self.dispersion[rows]
        harmless = self._rises_only[rows] & (means < reference_means)
        return np.where(harmless | (reference_counts < LEAST_REFERENCE), 0, found)

    def latest_evidence(self) -> Floats:
        """For each track, the most that any window gives."""
        starts = np.maximum(self.size - WINDOWS, 0)
        found = self.evidence(starts, self.size)
        if found.max() > self.threshold:
            found = np.where(self._follows_cycle(starts), 0, found)
        strongest: Floats = found.max(axis=1)
        return strongest

    def _follows_cycle(self, starts: Integers) -> Flags:
        """Whether each of the latest windows is short, and much like the turns just before it."""
        firsts = np.searchsorted(self.times, self.times[starts] - PRECEDING_SECONDS)
        preceding, level = self.stretch(np.maximum(firsts, starts - MOST_PRECEDING), starts)
        counts, means = self.stretch(starts, np.array([self.size]))
        worth, reference_counts = usable(counts, self.discount, self.wobble, self.is_busy), self.before(starts)[0]
        is_alike = contrast(worth, means, reference_counts, level) / self.dispersion < SUDDENNESS * self.threshold
        found: Flags = is_alike & (counts < SHORT_WINDOW) & (preceding >= LEAST_PRECEDING)
        return found

    def expectation(self, row: int, start: int) -> Expectation:
        count, mean = (float(value[row, 0]) for value in self.before(np.array([start])))
        dispersion, discount, wobble = (float(rows[row, 0]) for rows in (self.dispersion, self.discount, self.wobble))
        return Expectation(mean, count, dispersion, discount, wobble, self.is_busy, self.threshold)


def _running(rows: Floats | Flags) -> Floats:
    totals = np.zeros((rows.shape[0], rows.shape[1] + 1))
    for row, total in zip(rows, totals, strict=True):
        # Most tracks count every turn, and many never move. Adding up is the slowest step.
        if row.min() == row.max():
            total[:] = row[0] * np.arange(len(total))
        else:
            np.cumsum(row, out=total[1:])
    return totals
