import time
from dataclasses import dataclass
from typing import Any

from attribution.sources import deleted_traces, intake, masking
from ingest.decoded import Decoded, TooLargeError
from ingest.violations import InvalidViolation, violation_event

MAX_REPORTS = 10_000


@dataclass(frozen=True)
class Fault:
    index: int
    field: str | None
    message: str


@dataclass(frozen=True)
class Receipt:
    event_ids: list[str]
    faults: list[Fault]


def report_violations(sender: intake.Sender, payload: Any) -> Receipt:
    """Takes one report or a list. The good ones are on disk when this returns."""
    reports = payload if isinstance(payload, list) else [payload]
    if len(reports) > MAX_REPORTS:
        raise TooLargeError(f"Send at most {MAX_REPORTS:,} violations in one request.")
    decoded, faults, now_ns = Decoded(), [], time.time_ns()
    project_id = sender.project.id
    for index, fields in enumerate(reports):
        if not isinstance(fields, dict):
            faults.append(Fault(index, None, "A violation must be a JSON object"))
            continue
        try:
            event = violation_event(fields, now_ns)
        except InvalidViolation as error:
            faults.append(Fault(index, error.field, masking.reason(project_id, str(error))))
            continue
        if masking.erased(project_id).covers(event):
            faults.append(Fault(index, None, deleted_traces.REASON))
        else:
            decoded.records.events.append(event)
    for fault in faults:
        decoded.reject(fault.message, f"violations[{fault.index}]")
    intake.accept(sender, decoded)
    return Receipt([event.event_id for event in decoded.records.events], faults)
