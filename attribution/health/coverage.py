"""Which of the observed boundaries have a contract, and how healthy each is."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from attribution.analysis.findings import ViolationType
from attribution.analysis.text.words import name_key
from attribution.health.board import Counts
from attribution.health.contract_health import ContractHealth, one_a_contract
from attribution.health.states import State

PARTS = {
    "intent": None,
    "precondition": ViolationType.PRECONDITION_FAIL,
    "obligation": ViolationType.OBLIGATION_FAIL,
    "conduct": ViolationType.OBLIGATION_FAIL,
    "evidence": ViolationType.EVIDENCE_MISSING,
    "remedy": None,
}


@dataclass(frozen=True, slots=True)
class Cell:
    part: str
    declared: bool
    violation_type: ViolationType | None
    violations: int


@dataclass(frozen=True, slots=True)
class Boundary:
    dispatcher: str  # Empty where a run begins with this worker, or the workflow itself calls it.
    worker: str
    turns: int
    rows: list[ContractHealth]  # One for each of its contracts and environments.

    @property
    def covered(self) -> bool:
        return any(row.contract for row in self.rows)

    @property
    def state(self) -> State | None:
        return self.contracts[0].state if self.rows else None

    @property
    def contracts(self) -> list[ContractHealth]:
        return one_a_contract(self.rows)

    @property
    def _declared(self) -> set[str]:
        return {part for row in self.rows if row.contract for part, has in row.contract.parts.items() if has}

    @property
    def is_complete(self) -> bool:
        """A worker may be bound in its answer or in its conduct."""
        missing = PARTS.keys() - self._declared
        return missing < {"obligation", "conduct"}

    @property
    def cells(self) -> list[Cell]:
        broken: Counter[str | None] = Counter()
        for found in (
            found for row in self.rows for found in row.found if name_key(found.worker) == name_key(self.worker)
        ):
            broken[found.type] += found.violations - found.of_conduct
            broken["conduct"] += found.of_conduct
        declared = self._declared
        return [
            Cell(part, part in declared, kind, broken[part if part == "conduct" else kind])
            for part, kind in PARTS.items()
        ]


@dataclass(frozen=True, slots=True)
class Coverage:
    boundaries: list[Boundary]  # Busiest first.
    idle: list[ContractHealth]  # Contracts with no traffic.

    @classmethod
    def of(cls, counts: Counts) -> "Coverage":
        """`counts` are split by dispatcher."""
        counts = counts.in_force().respelled()
        rows = counts.health()
        at_boundary = defaultdict(list)
        for row in rows:
            for worker in row.workers:
                at_boundary[row.part, worker].append(row)
        traffic = sorted(counts.traffic().items(), key=lambda item: (-item[1], item[0]))
        boundaries = [Boundary(*ends, turns, at_boundary[ends]) for ends, turns in traffic]
        return cls(boundaries, [row for row in rows if row.state is State.IDLE])

    @property
    def uncovered(self) -> list[Boundary]:
        return [boundary for boundary in self.boundaries if not boundary.covered]

    @property
    def covered_count(self) -> int:
        return len(self.boundaries) - len(self.uncovered)

    @property
    def covered_traffic(self) -> float | None:
        turns = sum(boundary.turns for boundary in self.boundaries)
        return 1 - sum(boundary.turns for boundary in self.uncovered) / turns if turns else None

    @property
    def complete_count(self) -> int:
        return sum(boundary.is_complete for boundary in self.boundaries)
