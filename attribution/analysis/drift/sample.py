"""A worker's turns as columns, oldest first."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from attribution.analysis.drift.fields import Kind

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]

HOUR, DAY = 3600, 86400
# A series is judged on its latest turns, and on a uniform sample of those before them.
RECENT_TURNS, SAMPLED_TURNS = 4096, 8192


@dataclass(frozen=True, slots=True)
class Coded:
    """A text for each turn, as its place in `names`."""

    codes: Integers
    names: list[str]

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        if texts and texts.count(texts[0]) == len(texts):
            return cls(np.zeros(len(texts), np.intp), [texts[0]])
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        return cls(np.fromiter(map(places.__getitem__, texts), np.intp, len(texts)), list(places))

    def __getitem__(self, turns: Any) -> "Coded":
        return Coded(self.codes[turns], self.names)

    def among(self, names: Sequence[str]) -> Flags:
        return np.array([name in names for name in self.names], bool)[self.codes]

    def ranked(self) -> list[tuple[str, int]]:
        """Each text that occurs with its count, commonest first."""
        counts = np.bincount(self.codes, minlength=len(self.names))
        return [(self.names[code], int(counts[code])) for code in np.argsort(-counts, kind="stable") if counts[code]]


@dataclass(frozen=True, slots=True)
class Column:
    """One measure. `known` is false for a turn that says nothing about it, such as one with no recorded output."""

    known: Flags
    kinds: Integers
    numbers: Floats
    labels: Coded

    @classmethod
    def of_numbers(cls, numbers: Floats, known: Flags | None = None) -> Self:
        size = len(numbers)
        known = np.ones(size, bool) if known is None else known
        return cls(known, np.full(size, Kind.NUMBER, np.intp), numbers, Coded(np.zeros(size, np.intp), [""]))

    def __getitem__(self, turns: Any) -> "Column":
        return Column(self.known[turns], self.kinds[turns], self.numbers[turns], self.labels[turns])

    def holds(self, *kinds: Kind) -> Flags:
        wanted: Flags = np.array([kind in kinds for kind in Kind])[self.kinds]
        return self.known & wanted


@dataclass(frozen=True, slots=True)
class Sample:
    times: Floats  # Seconds since the epoch.
    weights: Floats  # How many turns each row stands for: 1 unless its period was thinned.
    combinations: Coded
    upstream: Coded
    columns: dict[str, Column] = field(default_factory=dict)
    unjudged: bool = False  # No contract judged any of the turns, and no violation was reported.

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, turns: Any) -> "Sample":
        columns = {name: column[turns] for name, column in self.columns.items()}
        return Sample(self.times[turns], self.weights[turns], self.combinations[turns], self.upstream[turns], columns)

    def only(self, measure: str) -> "Sample":
        return Sample(self.times, self.weights, self.combinations, self.upstream, {measure: self.columns[measure]})

    def place(self, time: float) -> int:
        """The index of the first turn at or after the time, which may have been rounded to a microsecond."""
        return int(np.searchsorted(self.times, time - 1e-6))
