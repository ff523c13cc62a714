"""Splits bad conversations by their traits. The result depends on the sets of conversations, never on their order."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from attribution.analysis.patterns.traits import READ, Sort, Trait
from attribution.analysis.proportions import chance_of_rise

# A trait that fewer users share may be peculiar to them, such as a customer's own document.
MIN_USERS = 3
MIN_LIFT = 2
# The accepted probability that any trait passes the test if complaints are random.
CHANCE = 0.01
MOST_PATTERNS = 12
# Leftover conversations are split by suspect step while they exceed both this count and this share.
READABLE, LARGEST_REST = 10, 0.25
# Discounts vague traits, so that one which names the fault wins.
_TELLING = {Sort.SEQUENCE: 0.7, Sort.CALL: 0.6, Sort.FAILURE: 0.3}


@dataclass(frozen=True, slots=True)
class Conversation:
    traits: frozenset[str]
    user: int = 0
    suspect: str = READ  # The trait of a bad one's first suspect.


@dataclass(frozen=True, slots=True)
class Share:
    """A trait's counts among the conversations that no earlier pattern took."""

    trait: str
    bad: int
    all_bad: int
    good: int
    all_good: int
    is_distinct: bool  # Chance cannot explain the difference.


def split(
    bad: Collection[Conversation],
    good: Collection[Conversation],
    settled: Sequence[str] = (),
    *,
    judged: bool = True,
    was_telling: bool = False,
) -> list[Share]:
    """A conversation belongs to the first trait that it has. The `settled` ones stay first, whatever the counts.

    Unless the good ones were `judged`, nobody has looked for leads in them. `was_telling` says that a settled
    trait stood out when it was found.
    """
    rest = whole = _Rest(bad, good, judged)
    threshold = CHANCE / max(len(whole.candidates()), 1)
    shares: list[Share] = []
    for trait in settled:
        shares.append(rest.share(trait, rest.stands_out(trait, threshold)))
        rest = rest.without(trait)
    most = len(settled) + MOST_PATTERNS
    while len(shares) < most and (trait := rest.most_telling(threshold, whole)):
        shares.append(rest.share(trait, is_distinct=True))
        rest = rest.without(trait)
    # Until some trait has shown that complaints follow what the agent did, a suspect step is no reason to split.
    if was_telling or any(share.is_distinct for share in shares):
        largest = max(READABLE, LARGEST_REST * len(bad))
        while len(shares) < most and len(rest.bad) > largest and (trait := rest.most_suspected()):
            shares.append(rest.share(trait, is_distinct=False))
            rest = rest.without(trait)
    return shares


class _Rest:
    """The conversations that no pattern has taken. A trait that only accompanies a taken one drops out."""

    def __init__(self, bad: Collection[Conversation], good: Collection[Conversation], judged: bool) -> None:
        self.bad, self.good, self.judged = bad, good, judged
        self.in_bad, self.in_good = (Counter(trait for one in side for trait in one.traits) for side in (bad, good))

    def without(self, trait: str) -> "_Rest":
        bad, good = ([one for one in side if trait not in one.traits] for side in (self.bad, self.good))
        return _Rest(bad, good, self.judged)

    def share(self, trait: str, is_distinct: bool) -> Share:
        return Share(trait, self.in_bad[trait], len(self.bad), self.in_good[trait], len(self.good), is_distinct)

    def candidates(self) -> list[str]:
        users = defaultdict(set)
        for one in self.bad:
            for trait in one.traits:
                users[trait].add(one.user)
        shared = (trait for trait in sorted(users) if trait != READ and len(users[trait]) >= MIN_USERS)
        return [trait for trait in shared if self.judged or Trait.read(trait).sort is not Sort.LEAD]

    def stands_out(self, trait: str, threshold: float) -> bool:
        return self._is_commoner(trait, MIN_LIFT) and self.chance(trait) < threshold

    def most_telling(self, threshold: float, whole: "_Rest") -> str:
        """The trait must also be commoner in bad conversations overall."""
        found = (trait for trait in self.candidates() if self.stands_out(trait, threshold) and whole.chance(trait) < 1)
        return min(found, key=self._rank, default=READ)

    def most_suspected(self) -> str:
        suspected = Counter(one.suspect for one in self.bad)
        found = (trait for trait in self.candidates() if suspected[trait] >= MIN_USERS and self._is_commoner(trait, 1))
        return min(found, key=self.chance, default=READ)

    def _is_commoner(self, trait: str, times: float) -> bool:
        return bool(self.good) and self.in_bad[trait] * len(self.good) >= times * self.in_good[trait] * len(self.bad)

    def chance(self, trait: str) -> float:
        return chance_of_rise(self.in_good[trait], len(self.good), self.in_bad[trait], len(self.bad))

    def _rank(self, trait: str) -> tuple[float, int, int]:
        sort = Trait.read(trait).sort
        sureness = -math.log(max(self.chance(trait), math.ulp(0))) * _TELLING.get(sort, 1)
        return -sureness, -self.in_bad[trait], list(Sort).index(sort)
