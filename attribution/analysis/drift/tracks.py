"""Turns a column into tracks: values from 0 to 1, so that one test serves numbers, labels, rates and types."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from attribution.analysis.drift.fields import Kind
from attribution.analysis.drift.measures import BUILT_IN
from attribution.analysis.drift.sample import Column, Flags, Floats

MAX_LABELS = 10
LEAST_SHARE_IN_LABELS = 0.7  # If its commonest labels cover less, a field holds names or ids.
# The least half-width of a built-in's range: nobody acts on a few per cent of latency or length.
BUILT_IN_HALF_RANGE = 0.25
CONSTANT_HALF_RANGE = 0.01
COUNTER_LAG = 8
LABEL_KINDS = (Kind.LABEL, Kind.BOOLEAN)


class Form(StrEnum):
    NUMBER = "number"
    LABEL = "label"
    RATE = "rate"


class Aspect(StrEnum):
    LEVEL = "level"
    SPREAD = "spread"
    LABEL = "label"
    OTHER_LABELS = "other_labels"
    RATE = "rate"
    MISSING = "missing"
    TYPE = "type"


@dataclass(frozen=True, slots=True)
class Track:
    aspect: Aspect
    label: str = ""


@dataclass(frozen=True, slots=True)
class Scale:
    """How a column is read. It is fitted to the oldest turns, so a change cannot move it."""

    form: Form
    tracks: tuple[Track, ...]
    kinds: tuple[Kind, ...] = (Kind.NUMBER,)
    low: float = 0
    high: float = 1

    def read(self, column: Column) -> tuple[Floats, Flags]:
        """A row for each track: its values, and the turns that have one."""
        usual = column.holds(*self.kinds)
        rows = [self._read_track(track, column, usual) for track in self.tracks]
        counted = np.array([counts for _, counts in rows])
        return np.array([values for values, _ in rows], float) * counted, counted

    def _read_track(self, track: Track, column: Column, usual: Flags) -> tuple[Floats | Flags, Flags]:
        match track.aspect:
            case Aspect.LEVEL | Aspect.RATE:
                return np.clip((column.numbers - self.low) / (self.high - self.low), 0, 1), usual
            case Aspect.SPREAD:
                return (column.numbers < self.low) | (column.numbers > self.high), usual
            case Aspect.LABEL:
                return column.labels.among([track.label]), usual
            case Aspect.OTHER_LABELS:
                return ~column.labels.among(self.labels), usual
            case Aspect.MISSING:
                return column.holds(Kind.MISSING, Kind.NULL), column.known
        return ~usual, column.known & ~column.holds(Kind.MISSING, Kind.NULL)

    @property
    def labels(self) -> list[str]:
        return [track.label for track in self.tracks if track.aspect is Aspect.LABEL]


def fit_scale(name: str, column: Column) -> Scale | None:
    """None for ids, free text and whatever else has no usual values."""
    if name in BUILT_IN:
        if BUILT_IN[name].is_rate:
            return Scale(Form.RATE, (Track(Aspect.RATE),))
        return _number_scale(column.numbers[column.known], (), BUILT_IN_HALF_RANGE)
    present = column.kinds[column.known & ~column.holds(Kind.MISSING, Kind.NULL)]
    if not len(present):
        return None
    kind = Kind(int(np.bincount(present).argmax()))
    shape = (Track(Aspect.MISSING), Track(Aspect.TYPE))
    if kind is Kind.NUMBER:
        numbers = column.numbers[column.holds(kind)]
        return None if _counts_up(numbers) else _number_scale(numbers, shape, 0)
    if kind not in LABEL_KINDS:
        return None
    ranked = column.labels[column.holds(kind)].ranked()
    if sum(count for _, count in ranked[: 4 * MAX_LABELS] if count > 1) < LEAST_SHARE_IN_LABELS * len(present):
        return None
    labels = [Track(Aspect.LABEL, label) for label, _ in ranked[:MAX_LABELS]]
    return Scale(Form.LABEL, (*labels, Track(Aspect.OTHER_LABELS), *shape), (kind,))


def _number_scale(numbers: Floats, shape: tuple[Track, ...], half_range: float) -> Scale | None:
    if not len(numbers):
        return None
    low, middle, high = map(float, np.quantile(numbers, [0.05, 0.5, 0.95], method="nearest"))
    reach = abs(middle) * half_range
    if low == high:
        reach = max(reach, abs(middle) * CONSTANT_HALF_RANGE, 1e-6)
    tracks = (Track(Aspect.LEVEL), Track(Aspect.SPREAD), *shape)
    return Scale(Form.NUMBER, tracks, low=min(low, middle - reach), high=max(high, middle + reach))


def _counts_up(numbers: Floats) -> bool:
    """A serial number or a clock. Turns overlap, so neighbours may be out of order."""
    steps = np.diff(numbers[::COUNTER_LAG])
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return rises >= 10 and falls <= rises // 20
