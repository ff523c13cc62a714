"""The health of every contract over a period."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

from attribution.analysis.contracts.contract import Contract
from attribution.analysis.findings import ViolationType
from attribution.analysis.text.words import name_key
from attribution.contracts.books import contract_book, current_contracts, current_or_last
from attribution.contracts.queries import workers_named
from attribution.health import tallies
from attribution.health.contract_health import ContractHealth
from attribution.health.queries import compliance, violations
from attribution.health.queries.compliance import PREVIOUS, Focus, Split, TurnCount
from attribution.health.queries.selections import Violations
from attribution.health.queries.violations import ViolationCount
from attribution.health.tallies import Place
from attribution.web.timerange import TimeRange


@dataclass(frozen=True, slots=True)
class Counts:
    """All that is read for a period. Filtering and grouping it costs no further query."""

    contracts: dict[str, Contract]
    turns: list[TurnCount]
    violations: list[ViolationCount]
    retired: frozenset[str] = frozenset()  # During the period. They get no rows.

    @classmethod
    def read(
        cls,
        project_id: int,
        during: TimeRange,
        environment: str = "",
        split: Split = "workflow",
        focus: Focus | None = None,
    ) -> "Counts":
        contracts, retired = current_contracts(project_id), set()
        for key, last in contract_book(project_id).retired().items():
            if not last.is_retired(during.end_ns) or (focus and focus.contract == key):
                contracts[key] = last.contract
            elif not last.is_retired(during.start_ns):
                retired.add(key)
        return cls(
            contracts,
            compliance.by_bucket(project_id, during, environment, split, focus),
            violations.counts(Violations(project_id, during, environment), split),
            frozenset(retired),
        )

    @classmethod
    def about(cls, contract_id: str, project_id: int, during: TimeRange, environment: str) -> "Counts":
        """Enough for the rows of one contract, and right for no other."""
        contract = current_or_last(project_id, contract_id)
        workers = workers_named(project_id, contract.worker) if contract else []
        return cls.read(project_id, during, environment, focus=Focus(workers, contract_id))

    @property
    def parts(self) -> list[str]:
        return sorted(({row.part for row in self.turns} | {row.part for row in self.violations}) - {""})

    def traffic(self) -> Counter[tuple[str, str]]:
        """The period's turns by part and worker."""
        counted: Counter[tuple[str, str]] = Counter()
        for row in self.turns:
            counted[row.part, row.worker] += sum(turns for slot, turns in row.by_slot.items() if slot != PREVIOUS)
        return +counted

    def within(self, part: str) -> "Counts":
        turns = [row for row in self.turns if row.part == part]
        return replace(self, turns=turns, violations=[row for row in self.violations if row.part == part])

    def without(self, *columns: str) -> "Counts":
        """Sums over `part` or `environment`."""
        blank: dict[str, Any] = dict.fromkeys(columns, "")
        turns = [replace(row, **blank) for row in self.turns]
        return replace(self, turns=turns, violations=[replace(row, **blank) for row in self.violations])

    def health(self) -> list[ContractHealth]:
        """A row for each contract, environment and part."""
        workers = self._workers()
        slots = tallies.tally_slots(self.turns, workers)
        found: dict[Place, list[ViolationCount]] = defaultdict(list)
        caused: Counter[tuple[str, str, str]] = Counter()
        for count in self.violations:
            if count.type == ViolationType.PRECONDITION_FAIL:
                caused[count.charged_worker, count.environment, count.part] += count.violations
            found[count.contract_id, count.environment, count.part].append(count)
        rows = []
        for place in (place for place in {*slots, *found} if place[0] not in self.retired):
            contract_id, environment, part = place
            contract, names = self.contracts.get(contract_id), sorted(workers[contract_id])
            row = ContractHealth(contract_id, contract, environment, part, names, slots.get(place, {}), found[place])
            row.caused = sum(caused[name, environment, part] for name in names) if contract else 0
            if row.found or row.ratio.turns or (contract and row.tally.total()):
                rows.append(row)
        busy = {row.contract_id for row in rows}
        rows += [
            ContractHealth(key, one, None, "", [one.worker]) for key, one in self.contracts.items() if key not in busy
        ]
        return _in_order(rows)

    def _workers(self) -> dict[str, set[str]]:
        workers = defaultdict(set, tallies.workers_by_contract(self.turns))
        spellings = defaultdict(set)
        for row in self.turns:
            spellings[name_key(row.worker)].add(row.worker)
        for contract in self.contracts.values():
            workers[contract.id] |= spellings[name_key(contract.worker)]
        for count in self.violations:
            workers[count.contract_id] |= spellings[name_key(count.worker)] or {count.worker}
        return workers


def _in_order(rows: list[ContractHealth]) -> list[ContractHealth]:
    """The busiest environment leads, so staging never tops production. Then the worst first, and no traffic last."""
    turns: Counter[str | None] = Counter()
    for row in rows:
        turns[row.environment] += row.tally.total()
    return sorted(rows, key=lambda row: (-turns[row.environment], *row.worst_first, row.part))
