"""How a measure is spread in two groups of turns, on shared bins."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from attribution.analysis.drift.fields import Kind
from attribution.analysis.drift.sample import Column, Floats
from attribution.analysis.drift.state_text import KIND_WORDS
from attribution.analysis.drift.tracks import LABEL_KINDS

BINS = 32
ROUNDING = 1e-3  # As a fraction of a bin, since 0.3 is stored as 0.29999998.
MAX_CATEGORIES = 10
OTHER = "(other)"


@dataclass(frozen=True, slots=True)
class Distributions:
    bins: list[str] | list[float]  # Categories, or the middles of equal ranges whose outermost also hold the tails.
    counts: tuple[list[int], list[int]]


def of_numbers(first: Column, second: Column) -> Distributions:
    one, other = (column.numbers[column.holds(Kind.NUMBER)] for column in (first, second))
    low, high = _extent([numbers for numbers in (one, other) if len(numbers)])
    width = _round_width((high - low) / BINS)
    if all((numbers == numbers.round()).all() for numbers in (one, other)):
        width = max(width, 1.0)
    low = math.floor(low / width + ROUNDING) * width
    size = math.floor((high - low) / width + ROUNDING) + 1
    one_counts, other_counts = (
        np.bincount(
            np.clip(np.floor((numbers - low) / width + ROUNDING), 0, size - 1).astype(np.intp), minlength=size
        ).tolist()
        for numbers in (one, other)
    )
    return Distributions(
        [low + width * (index + 0.5 * (width != 1)) for index in range(size)], (one_counts, other_counts)
    )


def _extent(groups: list[Floats]) -> tuple[float, float]:
    """A range that covers most of each group, so that outliers do not squeeze the rest into one bin."""
    ends = []
    for numbers in groups:
        least, lower, upper, most = np.quantile(numbers, [0.002, 0.1, 0.9, 0.998], method="nearest")
        reach = upper - lower or math.inf
        ends += [max(least, lower - reach), min(most, upper + reach)]
    return float(min(ends, default=0)), float(max(ends, default=0))


def _round_width(least: float) -> float:
    """A round width, since values are often rounded too and would fill other bins unevenly."""
    if least <= 0:
        return 1.0
    power = 10.0 ** math.floor(math.log10(least))
    return next(step * power for step in (1, 2, 5, 10, 20) if step * power >= least)


def of_categories(first: Column, second: Column) -> Distributions:
    """Counts labels by name, and other values by kind."""
    one, other = _categories(first), _categories(second)

    def weight(name: str) -> float:
        return max(counts[name] / (counts.total() or 1) for counts in (one, other))

    names = sorted(sorted(one + other), key=weight, reverse=True)
    shown, rest = names[:MAX_CATEGORIES], names[MAX_CATEGORIES:]
    one_counts, other_counts = (
        [counts[name] for name in shown] + ([sum(counts[name] for name in rest)] if rest else [])
        for counts in (one, other)
    )
    return Distributions([*shown, *([OTHER] if rest else [])], (one_counts, other_counts))


def _categories(column: Column) -> Counter[str]:
    counts = Counter(dict(column.labels[column.holds(*LABEL_KINDS)].ranked()))
    for kind in Kind:
        if kind not in LABEL_KINDS:
            counts[f"({KIND_WORDS.get(kind, kind.name.lower())})"] += int(column.holds(kind).sum())
    return +counts
