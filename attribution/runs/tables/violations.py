from collections.abc import Iterator

from attribution.analysis.contracts.remedies import remedy_result
from attribution.analysis.documents import violation_document
from attribution.runs.derived import DigestedRun, Row
from attribution.runs.tables.columns import version_columns
from ingest.json_text import json_bytes


def violation_rows(digested: DigestedRun) -> Iterator[Row]:
    run = digested.analysis.run
    for violation in digested.analysis.violations:
        yield {
            "occurred_at": digested.place(violation.time_ns),
            "span_id": violation.turn.span.span_id if violation.turn else "",
            "contract_id": violation.contract_id,
            "worker": violation.worker,
            "dispatcher": violation.turn.dispatcher.agent if violation.turn and violation.turn.dispatcher else "",
            "charged_worker": violation.charged.agent if violation.charged else "",
            "violation_type": violation.type.value,
            "standing": violation.standing.value,
            "fields": violation.fields,
            "message": violation.message,
            "remedy_path": violation.remedy_path,
            "remedy_worked": remedy_result(violation).worked,
            "latency_overhead_ms": violation.latency_overhead_ms,
            "workflow": run.workflow,
            "environment": run.environment,
            **version_columns(violation.versions),
            "document": json_bytes(violation_document(violation)),
        }
