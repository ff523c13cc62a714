"""The links of a chain that could not be made."""

from collections.abc import Iterator

from attribution.analysis.calls import answering_step, calls_of
from attribution.analysis.excerpts import sentence
from attribution.analysis.findings import Suspect, Violation, ViolationType
from attribution.analysis.model import Run

_MOST_GAPS, _MOST_READ = 10, 20


def missing_links(run: Run, violations: list[Violation], suspects: list[Suspect]) -> list[str]:
    gaps = list(_violation_gaps(run, violations)) if violations else []
    if suspects and suspects[0].turn.dispatcher and not suspects[0].decision_span_id:
        gaps.append(f"The decision that chose {suspects[0].turn.agent} is not in the traces.")
    gaps += _unseen_sources(run)
    gaps = list(dict.fromkeys(gaps))[:_MOST_GAPS]
    if run.spans and not run.ended:
        gaps.append("A root span has not arrived, so the run may be incomplete.")
    if run.capture_hint:
        gaps.append(content_gap(run))
    if run.unread_history:
        gaps.append(run.unread_history)
    return gaps


def content_gap(run: Run) -> str:
    hint = run.capture_hint
    return sentence(f"Content was not recorded, so values could not be checked: {hint[0].lower()}{hint[1:]}")


def _unseen_sources(run: Run) -> Iterator[str]:
    for turn in run.turns[-_MOST_READ:]:
        # The last prompt holds all that the earlier ones did.
        steps = filter(None, (answering_step(turn), *calls_of(turn)[-_MOST_READ:]))
        for what in dict.fromkeys(what for step in steps for what in step.unseen()):
            yield f"The trace does not show {what}, which {turn.agent} could draw on."


def _violation_gaps(run: Run, violations: list[Violation]) -> Iterator[str]:
    recorded = {span.trace_id for span in run.spans}
    for violation in violations:
        worker = violation.worker
        if violation.turn is None:
            yield f"The turn of {worker} is not in the traces: it did not run, was not sampled or has not arrived."
        elif not violation.turn_is_certain:
            yield f"{worker} had several turns, and the report has no span id or timestamp to say which one it means."
        if violation.type is ViolationType.PRECONDITION_FAIL and violation.charged is None:
            yield f"The traces do not show who produced the input of {worker}."
        if violation.upstream_trace_id and violation.upstream_trace_id not in recorded:
            yield f"The trace that dispatched {worker}, {violation.upstream_trace_id}, has not arrived."
