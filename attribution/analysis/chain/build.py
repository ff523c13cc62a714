"""Gathers a run's findings, has them ranked, and gives the verdict."""

from functools import partial

from attribution.analysis.chain.complaints import after_complaint, as_reviewed, earlier_findings, still_at_work
from attribution.analysis.chain.gaps import content_gap, missing_links
from attribution.analysis.coordination.flags import Flag
from attribution.analysis.detectors.violations import contract_name
from attribution.analysis.excerpts import excerpt, sentence
from attribution.analysis.findings import (
    Analysis,
    Chain,
    Finding,
    Outcome,
    Review,
    Standing,
    Suspect,
    Verdict,
    Violation,
)
from attribution.analysis.model import Run, Stop, StopKind
from attribution.analysis.ranking import is_likely, rank

NO_FAULT = "No fault found."
BAD_BUT_UNPROVEN = "The result is bad, but no root is proven. The best lead: "


def findings_in_play(run: Run, own: list[Finding], outcome: Outcome | None, previous: Analysis | None) -> list[Finding]:
    earlier = list(earlier_findings(previous))
    if outcome and outcome.bad:
        return after_complaint(run, [*own, *earlier], outcome)
    return [*own, *still_at_work(run, earlier)]


def build_chain(
    run: Run,
    findings: list[Finding],
    violations: list[Violation],
    flags: list[Flag],
    outcome: Outcome | None,
    review: Review | None,
) -> Chain:
    is_bad = outcome is not None and outcome.bad
    suspects = rank(findings, is_bad=is_bad) if findings else []
    if review:
        shown = next((suspect for suspect in suspects if suspect.turn is review.turn), None)
        suspects = rank(as_reviewed(findings, review, shown), is_bad=is_bad)
    verdict, conclusion = _conclude(run, violations, suspects, is_bad)
    if verdict is Verdict.CLEAN and flags and (unplaced := next((flag for flag in flags if not flag.turn), None)):
        verdict, conclusion = Verdict.UNDETERMINED, unplaced.message
    return Chain(verdict, conclusion, suspects, partial(missing_links, run, violations, suspects))


def _conclude(run: Run, violations: list[Violation], suspects: list[Suspect], is_bad: bool) -> tuple[Verdict, str]:
    if suspects and suspects[0].proven:
        return Verdict.ATTRIBUTED, _told(suspects[0], run)
    if doubt := _doubt(run, violations, suspects, is_bad):
        return Verdict.UNDETERMINED, doubt
    if violations:
        first = violations[0]
        return Verdict.CLEAN, f"{first.worker} broke {contract_name(first)}, and a remedy repaired it."
    return Verdict.CLEAN, NO_FAULT


def _told(suspect: Suspect, run: Run) -> str:
    is_earlier = suspect.turn.span.trace_id not in run.trace_ids
    return f"Earlier in the conversation: {suspect.reason}" if is_earlier else suspect.reason


def _doubt(run: Run, violations: list[Violation], suspects: list[Suspect], is_bad: bool) -> str:
    """Why the run cannot be called clean, if it cannot."""
    if unplaced := next((found for found in violations if not found.turn and not found.charged), None):
        contract = contract_name(unplaced)
        return f"A violation of {contract} was reported for {unplaced.worker}, whose turn is not in the traces."
    if suspects and is_likely(suspects[0]):
        return f"Likely root, says {suspects[0].author}: {suspects[0].reason}"
    if suspects:
        return (BAD_BUT_UNPROVEN if is_bad else "No root is proven. The best lead: ") + suspects[0].reason
    if unsettled := next((found for found in violations if found.standing is not Standing.REPAIRED), None):
        return f"{unsettled.worker} was given input that broke {contract_name(unsettled)}, and its producer is unknown."
    if run.stop:
        return _stopped(run.stop)
    if not run.turns:
        return "No agent's turn was found in these traces, so nothing could be checked."
    if run.capture_hint:
        return content_gap(run)
    if is_bad:
        return "The result is bad, but nothing in the traces points to an agent."
    if run.error is not None:
        return sentence(f"The run failed outside any agent's turn{run.error and ': '}{excerpt(run.error)}")
    return "" if run.ended else "The run's root span has not arrived; nothing is wrong in what has."


def _stopped(stop: Stop) -> str:
    match stop.kind:
        case StopKind.GUARDRAIL:
            guardrail = f"The guardrail {stop.name}" if stop.name else "A guardrail"
            return f"{guardrail} stopped the run, so it has no result to check."
        case StopKind.WAITING:
            return f"The run is waiting for a person{stop.name and f' before {stop.name}'}. No fault was found so far."
        case StopKind.CANCELLED:
            return "The run was cancelled before it ended, so it has no whole result to check."
