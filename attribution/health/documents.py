"""A contract's health as the API and the CSV export give it."""

from dataclasses import asdict, dataclass, fields

from attribution.analysis.findings import ViolationType
from attribution.health import summary_text
from attribution.health.contract_health import ContractHealth
from attribution.health.states import State
from ingest.times import timestamp


@dataclass(slots=True)
class HealthDocument:
    contract_id: str
    environment: str | None
    workflow: str | None
    workers: list[str]
    owner: str
    registered: bool
    state: State
    summary: str
    turns: int
    violated_turns: int
    unchecked_turns: int
    partly_checked_turns: int
    compliance: float | None
    compliance_low: float
    compliance_high: float
    compliance_is_ceiling: bool
    objective: float | None
    budget_left: float | None
    change: str | None
    previous_turns: int
    previous_violated_turns: int
    violations_without_turn: int
    preconditions_charged: int
    remedies: int
    remedies_worked: int
    mean_overhead_ms: float | None
    violations: dict[str, int]
    retired: bool
    since: str
    until: str
    not_called_turns: int


CSV_HEADER = [
    name
    for field in fields(HealthDocument)
    for name in ([kind.value for kind in ViolationType] if field.name == "violations" else [field.name])
]


def health_document(row: ContractHealth) -> HealthDocument:
    return HealthDocument(
        contract_id=row.contract_id,
        environment=row.environment,
        workflow=row.part or None,
        workers=row.workers,
        owner=row.owner,
        registered=row.contract is not None,
        state=row.state,
        summary=summary_text.explain(row),
        turns=row.ratio.turns,
        violated_turns=row.ratio.violated,
        unchecked_turns=row.unchecked,
        partly_checked_turns=row.partly_checked,
        compliance=row.compliance,
        compliance_low=row.interval[0],
        compliance_high=row.interval[1],
        compliance_is_ceiling=row.is_ceiling,
        objective=row.objective,
        budget_left=row.budget_left,
        change=("worse" if row.change.worse else "better") if row.change else None,
        previous_turns=row.previous.turns,
        previous_violated_turns=row.previous.violated,
        violations_without_turn=row.without_turn,
        preconditions_charged=row.caused,
        remedies=row.remedies,
        remedies_worked=row.remedies_worked,
        mean_overhead_ms=row.overhead_ms,
        violations={kind.value: row.violations.get(kind, 0) for kind in ViolationType},
        retired=row.retired,
        since=timestamp(row.during.start_ns),
        until=timestamp(row.during.end_ns),
        not_called_turns=row.not_called,
    )


def csv_row(row: ContractHealth) -> list[object]:
    document = health_document(row)
    cells = asdict(document) | document.violations | {"workers": ", ".join(document.workers)}
    return [cells[name] for name in CSV_HEADER]
