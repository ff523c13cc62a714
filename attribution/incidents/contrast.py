"""What sets an incident's runs apart from good ones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from attribution.analysis.proportions import chance_of_rise

MIN_RUNS = 3
MIN_GAP = 0.2
CHANCE = 0.05
MOST_DIFFERENCES = 8


class Trait(NamedTuple):
    """Versions sort before attributes, so a version is shown in place of attributes on the same runs."""

    is_attribute: bool
    name: str
    value: str


@dataclass(frozen=True, slots=True)
class Difference:
    trait: Trait
    alike: list[Trait]  # On exactly the same runs.
    bad_share: float
    good_share: float


def differences(bad: Sequence[Iterable[Trait]], good: Sequence[Iterable[Trait]]) -> list[Difference]:
    """Each run is given as its traits. The widest gap comes first, and one that chance could explain is left out."""
    holders: dict[Trait, set[int]] = defaultdict(set)
    for index, traits in enumerate([*bad, *good]):
        for trait in traits:
            holders[trait].add(index)
    by_holders: dict[frozenset[int], list[Trait]] = defaultdict(list)
    for trait, indexes in holders.items():
        if len(indexes) >= MIN_RUNS:
            by_holders[frozenset(indexes)].append(trait)
    found = []
    for runs, alike in by_holders.items():
        in_bad = sum(index < len(bad) for index in runs)
        in_good = len(runs) - in_bad
        # Among many traits some differ by luck, so the threshold is divided by their number.
        if chance_of_rise(in_good, len(good), in_bad, len(bad)) < CHANCE / len(by_holders):
            first, *others = sorted(alike)
            found.append(Difference(first, others, in_bad / len(bad), in_good / len(good)))
    wide = [each for each in found if each.bad_share - each.good_share >= MIN_GAP]
    return sorted(wide, key=lambda each: (each.good_share - each.bad_share, each.trait))[:MOST_DIFFERENCES]
