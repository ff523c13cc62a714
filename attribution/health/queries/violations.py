"""Violations by type, by field and one by one."""

from dataclasses import dataclass, fields
from datetime import datetime

from attribution.analysis.compliance import NO_CONTRACT_DRIFT
from attribution.analysis.contracts.contract import CONDUCT_PREFIX
from attribution.health.queries.compliance import Split
from attribution.health.queries.filters import BREAKS_CONDUCT, Violations
from attribution.trace_store import clickhouse


@dataclass(slots=True)
class ViolationCount:
    contract_id: str
    worker: str
    environment: str
    part: str
    type: str
    charged_worker: str
    violations: int
    of_conduct: int
    without_turn: int
    remedies: int  # Those whose result is known.
    remedies_worked: int
    overheads: int
    overhead_total_ms: float


@dataclass(slots=True)
class FailingField:
    field: str
    violations: int
    latest_message: str

    @property
    def is_clause(self) -> bool:
        return self.field.startswith(CONDUCT_PREFIX)

    @property
    def latest_reason(self) -> str:
        """A clause's own part of the message, which tells of every clause that the turn broke."""
        opening = f" goes against {self.field.removeprefix(CONDUCT_PREFIX)}: "
        own = self.latest_message.partition(opening)[2].partition("; the call of ")[0]
        return own if self.is_clause and own else self.latest_message


@dataclass(slots=True)
class ListedViolation:
    occurred_at: datetime
    run_id: str
    span_id: str
    contract_id: str
    worker: str
    charged_worker: str
    environment: str
    violation_type: str
    message: str
    remedy_path: str
    remedy_worked: bool | None
    latency_overhead_ms: float | None


def counts(chosen: Violations, split: Split) -> list[ViolationCount]:
    rows, parameters = chosen.rows()
    found = clickhouse().rows(
        f"""SELECT contract_id, worker, environment, {split}, violation_type, charged_worker, count(),
            countIf(violation_type = 'obligation_fail' AND {BREAKS_CONDUCT}),
            countIf(span_id = ''), count(remedy_worked), countIf(ifNull(remedy_worked, false)),
            count(latency_overhead_ms), sum(ifNull(latency_overhead_ms, 0))
        FROM {rows} AND (contract_id, violation_type) != ('{NO_CONTRACT_DRIFT}', 'drift_detected') GROUP BY ALL""",
        parameters,
    )
    return [ViolationCount(*row) for row in found]


def failing_fields(chosen: Violations, limit: int) -> list[FailingField]:
    rows, parameters = chosen.rows()
    found = clickhouse().rows(
        f"""SELECT arrayJoin(arrayDistinct(fields)) AS name, count() AS total, argMax(message, (occurred_at, key))
        FROM {rows} AND violation_type != 'drift_detected' GROUP BY name ORDER BY total DESC, name LIMIT {limit:d}""",
        parameters,
    )
    return [FailingField(*row) for row in found]


def latest(chosen: Violations, limit: int, offset: int = 0) -> list[ListedViolation]:
    rows, parameters = chosen.rows()
    found = clickhouse().rows(
        f"""SELECT {", ".join(field.name for field in fields(ListedViolation))} FROM {rows}
        ORDER BY occurred_at DESC, key DESC LIMIT {limit:d} OFFSET {offset:d}""",
        parameters,
    )
    return [ListedViolation(*row) for row in found]
