"""The versions that gained traffic around a shift, in a worker and upstream of it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from attribution.analysis.drift.sample import Coded, Flags, Sample
from attribution.analysis.lineage.combinations import DIMENSIONS, Combination, read_combination, read_upstream

MAX_WORKERS = 24
MAX_VERSIONS = 12
LEAST_TURNS = 3
LEAST_GAIN_IN_SHARE = 0.02
NO_VERSIONS: Combination = ("",) * len(DIMENSIONS)


@dataclass(frozen=True, slots=True)
class Party:
    """One worker's combination on each of the sample's turns."""

    worker: str
    codes: Coded
    combinations: list[Combination]  # By code.

    def versions(self, dimension: str) -> Coded:
        place = DIMENSIONS.index(dimension)
        by_code = Coded.of([combination[place] for combination in self.combinations])
        return by_code[self.codes.codes]


@dataclass(frozen=True, slots=True)
class Candidate:
    party: Party
    dimension: str
    old: str
    new: str
    on_new: Flags
    known: Flags  # The turns that have any version in this dimension.
    began: int


def parties(worker: str, sample: Sample) -> list[Party]:
    """The worker itself comes first."""
    own = Party(worker, sample.combinations, [read_combination(text) for text in sample.combinations.names])
    upstream = [{other.worker: other.combination for other in read_upstream(text)} for text in sample.upstream.names]
    turns: dict[str, int] = defaultdict(int)
    for others, count in zip(upstream, np.bincount(sample.upstream.codes), strict=False):
        for name in others:
            turns[name] += count
    names = sorted(turns, key=lambda name: (-turns[name], name))[:MAX_WORKERS]
    return [
        own,
        *(Party(name, sample.upstream, [others.get(name, NO_VERSIONS) for others in upstream]) for name in names),
    ]


def candidates(party: Party, split: int) -> Iterator[Candidate]:
    """Skips a dimension first reported after the split, since that is a change in telemetry."""
    for dimension in DIMENSIONS:
        versions = party.versions(dimension)
        if len(versions.names) < 2:
            continue
        known = ~versions.among([""])
        if not known[:split].any() or not known[split:].any():
            continue
        for new, count in versions[split:].ranked()[:MAX_VERSIONS]:
            on_new = versions.among([new])
            gain = count / known[split:].sum() - on_new[:split].sum() / known[:split].sum()
            if not new or count < LEAST_TURNS or gain < LEAST_GAIN_IN_SHARE:
                continue
            began = _beginning(on_new, split)
            others = known & ~on_new
            replaced = versions[:began][others[:began]][-100:].ranked() or versions[others].ranked()
            if replaced:
                yield Candidate(party, dimension, replaced[0][0], new, on_new, known, began)


def _beginning(on_new: Flags, split: int) -> int:
    """The first turn of the version's latest spell: an earlier canary that was withdrawn does not count."""
    places = np.flatnonzero(on_new)
    reach = places[: int(np.searchsorted(places, split)) + 1]
    pauses = np.flatnonzero(np.diff(reach) > max(100, 20 * np.median(np.diff(places))))
    return int(reach[pauses[-1] + 1 if len(pauses) else 0])


def arrivals(party: Party) -> Iterator[tuple[int, str, str]]:
    """The first turn, dimension and name of each version that came after another."""
    for dimension in DIMENSIONS:
        versions = party.versions(dimension)
        codes, firsts, counts = np.unique(versions.codes, return_index=True, return_counts=True)
        start = min((first for code, first in zip(codes, firsts, strict=True) if versions.names[code]), default=0)
        for code, first, count in zip(codes, firsts, counts, strict=True):
            # Skip a version that always had a share of the traffic, and just missed the first few turns.
            if versions.names[code] and (first - start) * count > 5 * (len(versions.codes) - first):
                yield int(first), dimension, versions.names[code]
