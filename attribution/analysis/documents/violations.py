from attribution.analysis.contracts.documents import BreachContext, breach_context
from attribution.analysis.findings import Violation, span_id_of
from ingest.times import timestamp


class ViolationDocument(BreachContext):
    run_id: str | None
    contract_id: str
    worker_id: str
    violation_type: str
    standing: str
    charged_agent: str | None
    timestamp: str
    event_id: str | None
    trace_id: str | None
    span_id: str | None
    turn_span_id: str | None
    repaired_by_span_id: str | None
    upstream_trace_id: str | None
    remedy_path: str | None
    latency_overhead_ms: float | None
    field: str | None
    message: str
    clause: str | None
    reported: bool
    checked: bool
    contract_version: int | str | None
    schema_version: str | None
    business_policy_version: str | None
    model_version: str | None


def violation_document(violation: Violation, run_id: str | None = None) -> ViolationDocument:
    turn, versions = violation.turn, violation.versions
    version = versions.contract_version
    return {
        "run_id": run_id,
        "contract_id": violation.contract_id,
        "worker_id": violation.worker,
        "violation_type": violation.type.value,
        "standing": violation.standing.value,
        "charged_agent": violation.charged.agent if violation.charged else None,
        "timestamp": timestamp(violation.time_ns),
        "event_id": violation.event_id or None,
        "trace_id": violation.trace_id or (turn.span.trace_id if turn else None),
        "span_id": violation.span_id or span_id_of(turn),
        "turn_span_id": span_id_of(turn),
        "repaired_by_span_id": span_id_of(violation.repaired_by),
        "upstream_trace_id": violation.upstream_trace_id or None,
        "remedy_path": violation.remedy_path or None,
        "latency_overhead_ms": violation.latency_overhead_ms,
        "field": ", ".join(violation.fields) or None,
        "message": violation.message,
        "clause": violation.clause or None,
        "reported": violation.reported,
        "checked": violation.checked,
        "contract_version": int(version) if version.isdecimal() and len(version) < 19 else version or None,
        "schema_version": versions.schema_version or None,
        "business_policy_version": versions.business_policy_version or None,
        "model_version": versions.model_version or None,
        **breach_context(violation),
    }
