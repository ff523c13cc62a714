"""One row of the board: a contract's figures in one environment."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from attribution.analysis.compliance import Result
from attribution.analysis.contracts.contract import Contract
from attribution.analysis.findings import ViolationType
from attribution.analysis.proportions import wilson_interval
from attribution.analysis.text.words import name_key
from attribution.health import states, tallies
from attribution.health.queries.compliance import PREVIOUS
from attribution.health.queries.violations import ViolationCount
from attribution.health.states import Change, State
from attribution.health.tallies import Basis, Ratio, Tally
from attribution.web.timerange import ALL_TIME, TimeRange


@dataclass
class ContractHealth:
    contract_id: str
    contract: Contract | None  # None when only a proxy knows it.
    environment: str | None  # None where the row is of no single environment.
    part: str  # The workflow or dispatcher, where rows are split by one.
    workers: list[str]
    slots: Mapping[int, Tally] = field(default_factory=dict)
    found: list[ViolationCount] = field(default_factory=list)
    caused: int = 0  # Failed preconditions of other turns that are charged to its workers.
    during: TimeRange = ALL_TIME
    owner: str = ""
    retired: bool = False
    objectives: list[float] = field(default_factory=list)  # By slot, where the contract's versions differ in theirs.
    is_tool: Callable[[str], bool] = bool  # Whether any trace names it. That takes a query, so it is asked last.

    def is_about(self, worker: str) -> bool:
        """As in a contract, the name's case and separators are ignored."""
        names = [*self.workers, self.contract.worker] if self.contract else self.workers
        return name_key(worker) in map(name_key, names)

    @cached_property
    def turns_by_objective(self) -> Counter[float]:
        turns: Counter[float] = Counter()
        for slot, ratio in self.buckets.items() if self.objectives else ():
            turns[self.objectives[slot]] += ratio.turns
        return +turns

    @cached_property
    def objective(self) -> float | None:
        """Each turn is held to the objective of its own time, so a new version leaves the past as it was."""
        if not (turns := self.turns_by_objective):
            return self.contract.objective if self.contract else None
        return round(sum(objective * count for objective, count in turns.items()) / turns.total(), 9)

    @cached_property
    def tally(self) -> Tally:
        return tallies.total(tally for slot, tally in self.slots.items() if slot != PREVIOUS)

    @cached_property
    def basis(self) -> Basis:
        return Basis.of(self.tally)

    @property
    def is_ceiling(self) -> bool:
        return self.basis is not Basis.CHECKS

    @cached_property
    def ratio(self) -> Ratio:
        return self.basis.ratio(self.tally)

    @cached_property
    def previous(self) -> Ratio:
        return self.basis.ratio(self.slots.get(PREVIOUS, Counter()))

    @cached_property
    def buckets(self) -> dict[int, Ratio]:
        return {slot: self.basis.ratio(self.slots[slot]) for slot in sorted(self.slots) if slot != PREVIOUS}

    @cached_property
    def change(self) -> Change | None:
        return states.find_change(self.previous, list(self.buckets.values()), self.objective)

    @property
    def unchecked(self) -> int:
        return self.tally[Result.UNCHECKED]

    @property
    def not_called(self) -> int:
        return self.tally[Result.NOT_CALLED]

    @property
    def partly_checked(self) -> int:
        return self.tally[Result.PARTLY_CHECKED]

    @property
    def compliance(self) -> float | None:
        """None where there is too little data to quote a share."""
        enough = self.ratio.turns >= states.MIN_TURNS or self.state in (State.FAILING, State.WORSENING)
        return self.ratio.compliance if enough else None

    @property
    def previous_compliance(self) -> float | None:
        return self.previous.compliance if self.previous.turns >= states.MIN_TURNS else None

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.ratio.kept, self.ratio.turns)

    @property
    def budget_left(self) -> float | None:
        """The share of the period's error budget that is unspent; below 0 when overspent."""
        if self.objective is None or self.compliance is None:
            return None
        return 1 - self.ratio.burn_rate(self.objective) if self.objective < 1 else float(not self.ratio.violated)

    @cached_property
    def violations(self) -> dict[str, int]:
        counts = {kind.value: sum(row.violations for row in self.found if row.type == kind) for kind in ViolationType}
        return {kind: count for kind, count in counts.items() if count}

    @property
    def of_conduct(self) -> int:
        return sum(row.of_conduct for row in self.found)

    @property
    def without_turn(self) -> int:
        return sum(row.without_turn for row in self.found)

    @property
    def producers(self) -> list[str]:
        """The workers that are charged with this contract's failed preconditions."""
        return sorted({row.charged_worker for row in self.found if row.type == ViolationType.PRECONDITION_FAIL} - {""})

    @property
    def remedies(self) -> int:
        return sum(row.remedies for row in self.found)

    @property
    def remedies_worked(self) -> int:
        return sum(row.remedies_worked for row in self.found)

    @property
    def overhead_ms(self) -> float | None:
        """The mean of what proxies reported."""
        reports = sum(row.overheads for row in self.found)
        return sum(row.overhead_total_ms for row in self.found) / reports if reports else None

    @cached_property
    def state(self) -> State:
        ratio, objective = self.ratio, self.objective
        if objective and states.misses_objective(ratio, objective):
            return State.FAILING
        if self.change and self.change.worse:
            return State.WORSENING
        if objective and ratio.turns >= states.MIN_TURNS and ratio.burn_rate(objective) > 1 - states.LOW_BUDGET:
            return State.AT_RISK
        if self.found and (objective is None or not ratio.turns):
            return State.REPORTED
        if not ratio.turns and (self.unchecked or not self.not_called):
            return State.UNCHECKED if self.tally.total() else State.IDLE
        if ratio.turns < states.MIN_TURNS:
            return State.TOO_LITTLE
        return State.HEALTHY if self.is_mostly_checked and not self.unknown_tool else State.PARTLY_CHECKED

    @property
    def is_mostly_checked(self) -> bool:
        fully_checked = self.tally[Result.KEPT] + self.tally[Result.BROKEN]
        return not self.is_ceiling and fully_checked >= self.partly_checked + self.unchecked

    @cached_property
    def unknown_tool(self) -> str:
        """A conduct clause on a misspelt tool judges no turn."""
        clauses = self.contract.conduct if self.contract else ()
        return next((tool for clause in clauses for tool in clause.tool if not self.is_tool(tool)), "")

    @property
    def worst_first(self) -> tuple[object, ...]:
        return self.state.rank, self.budget_left or 0, -self.ratio.violated, self.contract_id, self.environment or ""


def one_a_contract(rows: Iterable[ContractHealth]) -> list[ContractHealth]:
    """The row that speaks for each contract, worst first: its worst if that needs attention, else its busiest."""

    def precedence(row: ContractHealth) -> tuple[int, int]:
        return row.state.rank if row.state.needs_attention else len(State), -row.tally.total()

    chosen: dict[str, ContractHealth] = {}
    for row in sorted(rows, key=precedence):
        chosen.setdefault(row.contract_id, row)
    return sorted(chosen.values(), key=lambda row: row.worst_first)
