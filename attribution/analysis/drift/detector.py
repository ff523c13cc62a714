"""Says whether a series has drifted, since when, and whether it has come back."""

from dataclasses import dataclass, replace

import numpy as np

from attribution.analysis.drift.fields import Kind
from attribution.analysis.drift.ladder import (
    LEAST_REFERENCE,
    WINDOWS,
    Expectation,
    Ladder,
    calibration_end,
    contrast,
)
from attribution.analysis.drift.sample import DAY, Column, Floats, Sample
from attribution.analysis.drift.tracks import Aspect, Form, Scale, Track, fit_scale

TURNS_TO_LEARN = 150
FALLBACK_WINDOW = 1024
# Shares of the threshold: the evidence needed to keep a drift open, to prove a return, and to name a moved track.
HOLDING, RETURNING, NAMING = 0.4, 0.6, 0.5
LEAST_GAIN_TO_REDATE = 3
# When several tracks have moved, the first of these is reported, since it describes the change best.
TELLING_ORDER = (Aspect.TYPE, Aspect.MISSING, Aspect.OTHER_LABELS, Aspect.LEVEL)


@dataclass(frozen=True, slots=True)
class Shift:
    row: int  # The track that moved.
    start: int
    end: int  # The number of turns, unless the series has come back.


@dataclass(frozen=True, slots=True)
class Window:
    """The smallest window that could show a shift of half a standard deviation."""

    turns: int
    seconds: float


class Assessment:
    """One series at the time of its latest turn."""

    def __init__(self, name: str, sample: Sample, scale: Scale, calibrated: int, known_start: int | None) -> None:
        self.name, self.sample, self.scale = name, sample, scale
        self.values, self.counted = scale.read(self.column)
        self.needed = max(TURNS_TO_LEARN - int(self.counted.sum(axis=1).max()), 0)
        self.turns_a_second = float(sample.weights.sum() / max(sample.times[-1] - sample.times[0], 1))
        a_month = self.turns_a_second * 30 * DAY
        self.ladder = Ladder(sample.times, scale.tracks, self.values, self.counted, calibrated, a_month)
        self.shift = None if self.needed else self._find_shift(known_start)

    @property
    def column(self) -> Column:
        return self.sample.columns[self.name]

    @property
    def is_drifting(self) -> bool:
        return self.shift is not None and self.shift.end == len(self.sample)

    @property
    def row(self) -> int:
        """The track that moved, or else the main one."""
        return self.shift.row if self.shift else 0

    @property
    def track(self) -> Track:
        return self.scale.tracks[self.row]

    def expectation(self, row: int) -> Expectation:
        return self.ladder.expectation(row, self.shift.start if self.shift else len(self.sample))

    def window(self) -> Window:
        """If no window could show the shift, falls back to a size past which more turns add little."""
        expected, size = self.expectation(0), len(self.sample)
        have = max(int(self.counted[0].sum()), 1)
        counts = np.unique(np.geomspace(WINDOWS[0], WINDOWS[-1], 120).round())
        # A rate or a label that has never moved has no deviation, so it needs a least step.
        step = max(expected.deviation / 2, 0.02 if self.scale.form is not Form.NUMBER else 0)
        shifted = np.array(expected.mean + (step if expected.mean < 0.5 else -step))
        enough = counts[expected.evidence(counts, shifted) > expected.threshold]
        turns = min(round(min(enough, default=FALLBACK_WINDOW) * size / have), max(size // 2, 1))
        # Ignore the longest pause, which may be an outage or history that is still arriving.
        gaps = np.sort(np.diff(self.sample.times[-turns:]))
        return Window(turns, float(gaps[:-1].sum() + gaps[-2:-1].sum()))

    def smallest_change(self) -> float:
        """The smallest change that the longest window could show, in the series' own unit or as a share."""
        expected = self.expectation(0)
        longest = min(self.counted[0].sum() / 2, WINDOWS[-1])
        halved = replace(expected, count=min(expected.count, longest))
        low, high = halved.band(np.array([float(longest)]))
        change = float(max(high[0] - expected.mean, expected.mean - low[0]))
        return change * (self.scale.high - self.scale.low)

    def _find_shift(self, known_start: int | None) -> Shift | None:
        ladder, size = self.ladder, len(self.sample)
        latest = ladder.latest_evidence()
        if latest.max() > ladder.threshold:
            row = int(latest.argmax())
            return self._shift_from(row, self._date(row, known_start))
        if known_start is not None and known_start < size:
            lasting = ladder.evidence(np.array([known_start]), size)[:, 0]
            plain = ladder.evidence(np.array([known_start]), size, allowance=False)[:, 0]
            shift = self._shift_from(int(plain.argmax()), known_start)
            if shift.end < size or lasting.max() > HOLDING * ladder.threshold:
                return shift
        return None

    def _date(self, row: int, known_start: int | None) -> int:
        ladder, size, rows = self.ladder, len(self.sample), slice(row, row + 1)
        starts = np.arange(size)
        # Without the allowance the evidence peaks sharply at a step, but a long harmless swell could outweigh it.
        plain = ladder.evidence(starts, size, rows, allowance=False)[0]
        start = int((plain * (ladder.evidence(starts, size, rows)[0] > ladder.threshold)).argmax())
        while (earlier := self._earlier_step(row, start)) is not None:
            start = earlier
        if known_start is None or known_start >= size:
            return start
        first, last = sorted((start, known_start))
        if ladder.evidence(np.array([first]), last, rows)[0, 0] > NAMING * ladder.threshold:
            return first
        return start if plain[start] > plain[known_start] + LEAST_GAIN_TO_REDATE else known_start

    def _earlier_step(self, row: int, start: int) -> int | None:
        """Where a smaller shift began that leads up to `start`, as a canary does to its roll-out."""
        ladder, rows, starts, end = self.ladder, slice(row, row + 1), np.arange(start), np.array([start])
        normal = ladder.before(starts, rows)[1][0]
        whole, later_half = (
            ladder.stretch(firsts, end, rows)[1][0] - normal for firsts in (starts, (starts + start) // 2)
        )
        direction = np.sign(ladder.stretch(end, np.array([len(self.sample)]), rows)[1][0] - normal)
        leads_up = (whole * direction > 0) & (later_half * direction > abs(whole) / 2)
        proven = leads_up & (ladder.evidence(starts, start, rows)[0] > RETURNING * ladder.threshold)
        return (
            int((ladder.evidence(starts, start, rows, allowance=False)[0] * proven).argmax()) if proven.any() else None
        )

    def _shift_from(self, row: int, start: int) -> Shift:
        end = self._return_of(row, start)
        evidence = self.ladder.evidence(np.array([start]), end)[:, 0]
        moved = [self.scale.tracks[place] for place in np.flatnonzero(evidence > NAMING * self.ladder.threshold)]
        telling = next((track for aspect in TELLING_ORDER for track in moved if track.aspect is aspect), None)
        return Shift(self.scale.tracks.index(telling) if telling else row, start, end)

    def _return_of(self, row: int, start: int) -> int:
        """Where the series went back to its reference, if the turns since then prove that it did."""
        ladder, size, rows = self.ladder, len(self.sample), slice(row, row + 1)
        if size - start < 2 * WINDOWS[0]:
            return size
        ends = np.arange(start + 1, size - WINDOWS[0] + 1)
        away, back = ladder.stretch(np.array([start]), ends, rows), ladder.stretch(ends, np.array([size]), rows)
        expected = ladder.expectation(row, start)
        is_back = abs(back[1] - expected.mean) < abs(away[1] - expected.mean) / 3
        evidence: Floats = (contrast(*away, *back) * is_back)[0] / expected.dispersion
        best = int(evidence.argmax())
        end = int(ends[best])
        if evidence[best] < RETURNING * ladder.threshold or size - end < min(end - start, LEAST_REFERENCE) / 2:
            return size
        counts, means = ladder.stretch(np.array([end]), np.array([size]))
        others = [ladder.expectation(place, start).evidence(counts[place], means[place]) for place in range(len(means))]
        return end if np.max(others) < HOLDING * ladder.threshold else size


def assess(name: str, sample: Sample, changed_at: float | None = None) -> Assessment | None:
    """None where the column cannot be watched. `changed_at` is the start of a drift that was found earlier."""
    column = sample.columns[name]
    present = np.flatnonzero(column.known & (column.kinds != Kind.MISSING))
    if not len(present):
        return None
    # A new field is a new series, not a change in one.
    sample = sample.only(name)[present[0] :]
    if not (known := sample.columns[name].known).all():
        sample = sample[known]
    known_start = None if changed_at is None else sample.place(changed_at)
    calibrated = calibration_end(sample.times)
    if known_start is not None:
        calibrated = min(calibrated, max(known_start, LEAST_REFERENCE))
    scale = fit_scale(name, sample.columns[name][:calibrated])
    return Assessment(name, sample, scale, calibrated, known_start) if scale else None


def with_early_change(found: Assessment) -> Assessment:
    """Searches the older half of new history, where a change would otherwise be learnt as normal variation."""
    times, size = found.sample.times, len(found.sample)
    # With less than a day before it, a change could be just part of a daily cycle.
    starts = np.arange(max(found.sample.place(times[0] + DAY), LEAST_REFERENCE), size // 2 + 1)
    if found.needed or found.shift or not len(starts):
        return found
    start = starts[found.ladder.evidence(starts, size, allowance=False).max(axis=0).argmax()]
    again = assess(found.name, found.sample, times[start])
    if again and again.is_drifting and again.ladder.latest_evidence().max() > again.ladder.threshold:
        return again
    return found
