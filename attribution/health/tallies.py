"""From counts of results to the ratio that compliance, budgets and burn rates share."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum

from attribution.analysis.compliance import Result
from attribution.health.queries import compliance
from attribution.health.queries.compliance import TurnCount

# A turn of the contract's worker that has no result under it.
OTHER = "other"
CHECKED = (Result.KEPT, Result.PARTLY_CHECKED, Result.BROKEN)

Tally = Counter[str]
Place = tuple[str, str, str]  # A contract, an environment, and the workflow or dispatcher where counts are split.


@dataclass(frozen=True, slots=True)
class Ratio:
    turns: int = 0
    violated: int = 0

    def __add__(self, other: "Ratio") -> "Ratio":
        return Ratio(self.turns + other.turns, self.violated + other.violated)

    @property
    def kept(self) -> int:
        return self.turns - self.violated

    @property
    def compliance(self) -> float | None:
        return self.kept / self.turns if self.turns else None

    def burn_rate(self, objective: float) -> float:
        """How many times over these turns spend their error budget. It is infinite where the objective allows none."""
        allowed = round(self.turns * (1 - objective), 9)
        return self.violated / allowed if allowed else float("inf") if self.violated else 0.0


class Basis(Enum):
    """Which results a ratio counts as turns, and which of those as violated.

    A proxy reports only failures. Where it saw turns that could not be checked here, counting its reports without the
    turns that it let pass would accuse the worker, so those are counted too and the ratio becomes a ceiling.
    """

    CHECKS = (*CHECKED, Result.CHARGED), (Result.BROKEN, Result.CHARGED)
    MOSTLY_REPORTS = (*CHECKED, Result.CHARGED, Result.UNCHECKED, Result.NOT_CALLED), (Result.BROKEN, Result.CHARGED)
    REPORTS = (*Result, OTHER), (Result.BROKEN, Result.CHARGED, Result.REPORTED)

    def __init__(self, counted: tuple[str, ...], violated: tuple[str, ...]) -> None:
        self.counted, self.violated = counted, violated

    @classmethod
    def of(cls, tally: Tally) -> "Basis":
        checked, blind = sum(tally[result] for result in CHECKED), tally[Result.CHARGED] + tally[Result.UNCHECKED]
        if tally[Result.CHARGED] > tally[Result.BROKEN]:
            # Most faults were found elsewhere, where a turn that called no tool is looked at too.
            blind += tally[Result.NOT_CALLED]
        if tally[Result.CHARGED] and blind > checked:
            return cls.MOSTLY_REPORTS
        return cls.REPORTS if tally[Result.REPORTED] and not checked + blind else cls.CHECKS

    def ratio(self, tally: Tally) -> Ratio:
        return Ratio(sum(tally[result] for result in self.counted), sum(tally[result] for result in self.violated))


def total(tallies: Iterable[Tally]) -> Tally:
    summed: Tally = Counter()
    for tally in tallies:
        summed.update(tally)
    return summed


def workers_by_contract(counts: Iterable[TurnCount]) -> dict[str, set[str]]:
    workers: dict[str, set[str]] = defaultdict(set)
    for count in counts:
        for contract_id in count.results:
            workers[contract_id].add(count.worker)
    return workers


def tally_slots(counts: Iterable[TurnCount], workers: Mapping[str, Collection[str]]) -> dict[Place, dict[int, Tally]]:
    """Every turn of a contract's workers, by slot and result."""
    contracts: dict[str, list[str]] = defaultdict(list)
    for contract_id, names in workers.items():
        for name in names:
            contracts[name].append(contract_id)
    found: dict[Place, dict[int, Tally]] = defaultdict(lambda: defaultdict(Counter))
    for count in counts:
        for contract_id in contracts[count.worker]:
            slots, result = found[contract_id, count.environment, count.part], count.results.get(contract_id, OTHER)
            for slot, turns in count.by_slot.items():
                slots[slot][result] += turns
    return found


def trailing_ratios(
    project_id: int, windows: Collection[timedelta], now: datetime
) -> dict[tuple[str, str], dict[timedelta, Ratio]]:
    """For each (contract, environment), the judged and violated turns in each window up to `now`. It is one query.

    A contract with no judged turn in the longest window is left out.
    """
    rising = sorted(set(windows))
    counts = compliance.by_window(project_id, rising, now)
    found = {}
    for (contract_id, environment, _), slots in tally_slots(counts, workers_by_contract(counts)).items():
        tallies = [total(tally for slot, tally in slots.items() if slot <= index) for index in range(len(rising))]
        basis = Basis.of(tallies[-1])
        if basis.ratio(tallies[-1]).turns:
            found[contract_id, environment] = dict(zip(rising, map(basis.ratio, tallies), strict=True))
    return found
