"""The violations that were reported in a run, each tied to its turn."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import fields

from attribution.analysis.chain.turns import TurnIndex, start_of
from attribution.analysis.findings import Finding, Violation, ViolationType
from attribution.analysis.model import Role, Run, Turn, Versions
from attribution.analysis.text.words import name_key
from ingest.records import REPORTER_KEY, VIOLATION_EVENT, Event
from ingest.violations import InvalidViolation, ViolationReport, read_violation

_VERSION_NAMES = tuple(field.name for field in fields(Versions))
_DETAILS = ("step", "clause", "event_id", "trace_id", "span_id", "upstream_trace_id", "remedy_path", "reporter")
_MOST_MESSAGE_CHARS = 2_000


def reported_violations(run: Run, proofs: list[Finding]) -> list[Violation]:
    """`proofs` help to place a report that does not say which of its worker's turns it means."""
    index, violations = TurnIndex(run), []
    at_fault = {name_key(proof.turn.agent): proof.turn for proof in reversed(proofs)}
    for event in sorted(_report_events(run), key=lambda event: (event.time_ns, event.event_id)):
        try:
            report = read_violation(event.attributes, event.trace_id, event.span_id)
        except InvalidViolation:
            continue  # It names no contract, worker or type. The record itself stays visible on its span.
        violations.append(_violation(report, event, index, at_fault.get(name_key(report.worker_id))))
    return violations


def merge_violations(violations: Iterable[Violation]) -> list[Violation]:
    """One violation for each turn, contract and type, oldest first. Where details differ, the first wins."""
    merged: dict[tuple[Turn | str, str, ViolationType], Violation] = {}
    for violation in violations:
        key = (violation.turn or name_key(violation.worker), violation.contract_id, violation.type)
        if (kept := merged.setdefault(key, violation)) is not violation:
            _absorb(kept, violation)
    for violation in merged.values():
        if violation.turn:
            violation.versions = _filled(violation.versions, violation.turn.versions)
    return sorted(merged.values(), key=lambda violation: (violation.time_ns, violation.contract_id, violation.type))


def _report_events(run: Run) -> Iterator[Event]:
    yield from (event for event in run.events if event.name == VIOLATION_EVENT)
    for span in run.spans:
        for event in span.events:
            if event.name == VIOLATION_EVENT:
                yield Event(span.trace_id, span.span_id, "", event.name, event.time_ns, event.attributes)


def _violation(report: ViolationReport, event: Event, index: TurnIndex, likeliest: Turn | None) -> Violation:
    turn, is_certain = _locate(report, event.time_ns, index)
    if likeliest and not is_certain:
        turn = likeliest
    version = "" if report.contract_version is None else str(report.contract_version)
    return Violation(
        contract_id=report.contract_id,
        worker=turn.agent if turn and name_key(turn.agent) == name_key(report.worker_id) else report.worker_id,
        type=ViolationType(report.violation_type),
        # An undated report carries its time of arrival, which must not move the violation away from its turn.
        time_ns=max(turn.span.start_ns, turn.span.end_ns) if turn and not report.timestamp else event.time_ns,
        turn=turn,
        message=report.message,
        fields=[name.strip() for name in report.field.split(",") if name.strip()],
        reported=True,
        event_id=report.event_id or event.event_id,
        reporter=str(event.attributes.get(REPORTER_KEY, "")),
        trace_id=report.trace_id,
        span_id=report.span_id,
        upstream_trace_id=report.upstream_trace_id,
        remedy_path=report.remedy_path,
        latency_overhead_ms=report.latency_overhead_ms,
        versions=Versions(report.schema_version, report.business_policy_version, report.model_version, version),
        turn_is_certain=is_certain,
    )


def _locate(report: ViolationReport, time_ns: int, index: TurnIndex) -> tuple[Turn | None, bool]:
    """The turn, and whether the report leaves no doubt about it."""
    worker, owner = name_key(report.worker_id), index.owners.get(report.span_id)
    for turn in (owner, index.dispatched_through.get(report.span_id)):
        if turn and name_key(turn.agent) == worker:
            return turn, True
    turns = index.named(report.worker_id, report.trace_id) or index.named(report.worker_id)
    if not turns:
        # A proxy may know a worker by another name. On a caller's span, though, the report is about the callee.
        is_own = owner and owner.role is Role.WORKER and report.span_id not in index.steps
        return (owner if is_own else None), True
    if len(turns) == 1:
        return turns[0], True
    if not report.timestamp and not index.run.start_ns <= time_ns <= index.run.end_ns:
        return turns[-2 if "retry" in report.remedy_path.casefold() else -1], False
    started = bisect_right(turns, time_ns, key=start_of)
    if report.violation_type == ViolationType.PRECONDITION_FAIL:
        # A precondition is checked as a turn begins, and the other clauses as it ends.
        return min(turns[max(started - 1, 0) : started + 1], key=lambda turn: abs(turn.span.start_ns - time_ns)), True
    return turns[max(started - 1, 0)], True


def _absorb(kept: Violation, other: Violation) -> None:
    is_same_finding = kept.reported and other.checked and kept.fields and set(kept.fields) <= set(other.fields)
    if kept.message in other.message or (is_same_finding and not kept.checked):
        kept.message = other.message
    elif other.message not in kept.message and len(kept.message) < _MOST_MESSAGE_CHARS:
        kept.message = f"{kept.message.rstrip('.')}; {other.message}" if kept.message else other.message
    kept.fields = list(dict.fromkeys([*kept.fields, *other.fields]))
    kept.reported |= other.reported
    kept.checked |= other.checked
    kept.turn_is_certain |= other.turn_is_certain
    kept.versions = _filled(kept.versions, other.versions)
    if kept.latency_overhead_ms is None:
        kept.latency_overhead_ms = other.latency_overhead_ms
    for name in _DETAILS:
        setattr(kept, name, getattr(kept, name) or getattr(other, name))


def _filled(versions: Versions, others: Versions) -> Versions:
    return Versions(*(getattr(versions, name) or getattr(others, name) for name in _VERSION_NAMES))
