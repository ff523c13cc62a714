"""Records a drift as a `drift_detected` violation, which spends no error budget."""

import time

from attribution import trace_store
from attribution.analysis.compliance import NO_CONTRACT_DRIFT
from attribution.analysis.findings import ViolationType
from attribution.contracts.books import contract_book
from attribution.drift import queries
from attribution.drift.models import Drift
from attribution.lineage.queries.samples import Subject
from ingest.records import DRIFT_REPORTER, REPORTER_KEY, Records
from ingest.violations import MAX_LABEL_CHARS, violation_event


def record_drift(drift: Drift, subject: Subject, turn_time: float) -> None:
    """On the turn that completed the evidence."""
    if turn := queries.turn_at(subject, turn_time):
        now_ns = time.time_ns()
        contracts = contract_book(subject.project_id).for_worker(subject.worker, now_ns)
        report = turn | {
            "event_id": f"drift-{drift.pk}-{drift.detected_at.timestamp():.0f}",
            "contract_id": contracts[0].id if contracts else NO_CONTRACT_DRIFT,
            "worker_id": subject.worker,
            "violation_type": ViolationType.DRIFT_DETECTED.value,
            REPORTER_KEY: DRIFT_REPORTER,
            "field": drift.series.field,
        }
        fields = {name: value[:MAX_LABEL_CHARS] for name, value in report.items()} | {"message": drift.description}
        event = violation_event(fields, min(round(turn_time * 1e9), now_ns))
        trace_store.writer().write(subject.project_id, Records([], [event]), imported=not drift.live)
    Drift.objects.filter(pk=drift.pk).update(recorded=True)
