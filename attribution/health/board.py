"""The health of every contract over a period."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC
from functools import partial
from typing import Any, TypeVar

from attribution.analysis.contracts.book import ContractBook, binds
from attribution.analysis.contracts.contract import Contract
from attribution.analysis.findings import ViolationType
from attribution.analysis.text.words import name_key
from attribution.contracts.books import contract_book
from attribution.contracts.queries import workers_named
from attribution.health import tallies
from attribution.health.badges import owners_of_workers
from attribution.health.contract_health import ContractHealth
from attribution.health.queries import compliance, tools, violations
from attribution.health.queries.compliance import PREVIOUS, Focus, Split, TurnCount
from attribution.health.queries.filters import Violations
from attribution.health.queries.violations import ViolationCount
from attribution.health.tallies import Place
from attribution.web.timerange import TimeRange

Row = TypeVar("Row", TurnCount, ViolationCount)


@dataclass(frozen=True, slots=True)
class Counts:
    """All that is read for a period. Filtering and grouping it costs no further query."""

    during: TimeRange
    book: ContractBook
    contracts: dict[str, Contract]  # As the period left them.
    turns: list[TurnCount]
    violations: list[ViolationCount]
    retired: frozenset[str]  # By the period's end. They get a row only where they judged something.
    worker_owners: dict[str, str]  # By `name_key`.
    is_tool: Callable[[str], bool]
    kept: str = ""  # A contract that gets a row even if it is retired and idle.

    @classmethod
    def read(
        cls,
        project_id: int,
        during: TimeRange,
        environment: str = "",
        split: Split = "workflow",
        focus: Focus | None = None,
    ) -> "Counts":
        book = contract_book(project_id)
        editions = {key: book.as_of(key, during.end_ns) for key in book}
        return cls(
            during,
            book,
            {key: edition.contract for key, edition in editions.items()},
            compliance.by_bucket(project_id, during, environment, split, focus),
            violations.counts(Violations(project_id, during, environment), split),
            frozenset(key for key, edition in editions.items() if edition.is_retired(during.end_ns)),
            {name_key(worker): owner for worker, owner in owners_of_workers(project_id)},
            partial(tools.is_named, project_id, since=during.start.astimezone(UTC).date()),
        )

    @classmethod
    def about(cls, contract_id: str, project_id: int, during: TimeRange, environment: str) -> "Counts":
        """Enough for the rows of one contract, and right for no other."""
        named = {contract.worker for contract in contract_book(project_id).versions(contract_id)}
        workers = workers_named(project_id, *named) if named else []
        counts = cls.read(project_id, during, environment, focus=Focus(workers, contract_id))
        return replace(counts, kept=contract_id)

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

    def in_force(self) -> "Counts":
        """Without what a contract found about a worker that it no longer bound when the period ended."""

        def holds(contract_id: str, worker: str) -> bool:
            moved = contract_id in self.book.ids_for(worker) and not binds(self.contracts[contract_id], worker)
            return not moved and contract_id not in self.retired

        turns = [
            replace(row, results={key: result for key, result in row.results.items() if holds(key, row.worker)})
            for row in self.turns
        ]
        return replace(
            self,
            contracts={key: contract for key, contract in self.contracts.items() if key not in self.retired},
            turns=turns,
            violations=[row for row in self.violations if holds(row.contract_id, row.worker)],
        )

    def respelled(self) -> "Counts":
        """With each worker and dispatcher under the spelling of its name that took the most turns."""
        turns: Counter[str] = Counter()
        for (_, worker), count in sorted(self.traffic().items()):
            turns[worker] += count
        chosen = {name_key(worker): worker for worker, _ in reversed(turns.most_common())}

        def spelled(row: Row) -> Row:
            worker, part = (chosen.get(name_key(name), name) if name else "" for name in (row.worker, row.part))
            return replace(row, worker=worker, part=part)

        return replace(self, turns=[*map(spelled, self.turns)], violations=[*map(spelled, self.violations)])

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
        for place in {*slots, *found}:
            contract_id, environment, part = place
            row = self._row(contract_id, environment, part, sorted(workers[contract_id]))
            row.slots, row.found = slots.get(place, {}), found[place]
            row.caused = sum(caused[name, environment, part] for name in row.workers) if row.contract else 0
            if row.found or row.ratio.turns or (row.contract and not row.retired and row.tally.total()):
                rows.append(row)
        done = {row.contract_id for row in rows} | (self.retired - {self.kept})
        rows += [self._row(key, None, "", [one.worker]) for key, one in self.contracts.items() if key not in done]
        return _in_order(rows)

    def covered_workers(self) -> set[str]:
        """Workers are named by their `name_key`."""
        counts = self.in_force()
        judged = {row.worker for row in counts.turns if row.results.keys() & counts.contracts.keys()}
        return set(map(name_key, judged | {contract.worker for contract in counts.contracts.values()}))

    def owner_of(self, contract: Contract) -> str:
        return contract.owner or self.worker_owners.get(name_key(contract.worker), "")

    def _row(self, contract_id: str, environment: str | None, part: str, workers: list[str]) -> ContractHealth:
        contract = self.contracts.get(contract_id)
        row = ContractHealth(
            contract_id, contract, environment, part, workers, during=self.during, is_tool=self.is_tool
        )
        if contract is None:
            row.owner = next(filter(None, (self.worker_owners.get(name_key(name)) for name in workers)), "")
            return row
        row.owner, row.retired = self.owner_of(contract), contract_id in self.retired
        if any(other.objective != contract.objective for other in self.book.versions(contract_id)):
            ends = (bucket.end_ns for bucket in self.during.clipped_buckets)
            row.objectives = [self.book.as_of(contract_id, end_ns).contract.objective for end_ns in ends]
        return row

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
