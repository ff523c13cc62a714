"""What a complaint, a review and the conversation's earlier runs bring to a run's findings."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from attribution.analysis.calls import RECENT_RUNS, answering_step, calls_of
from attribution.analysis.detectors.catalogue import detect
from attribution.analysis.detectors.values import as_finding
from attribution.analysis.excerpts import excerpt, sentence
from attribution.analysis.findings import Analysis, Basis, Finding, Outcome, Review
from attribution.analysis.model import Run
from attribution.analysis.provenance.counterparts import LEAD
from attribution.analysis.provenance.evidence import shown
from attribution.analysis.provenance.faults import Fault, FaultKind
from attribution.analysis.provenance.ledger import Ledger
from attribution.analysis.provenance.passages import Voice
from attribution.analysis.provenance.search import disputed_origins
from attribution.analysis.ranking import is_proof
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.matching import same_value
from attribution.analysis.text.values import Value, extract_values, squeeze

_DISTINCTIVE = 4  # Characters. A shorter value may come up again by chance.


def earlier_findings(previous: Analysis | None) -> Iterator[Finding]:
    for _ in range(RECENT_RUNS):
        if previous is None:
            return
        yield from previous.findings
        previous = previous.previous


def still_at_work(run: Run, earlier: list[Finding]) -> Iterator[Finding]:
    """Earlier findings that concern this run, or whose wrong value its result repeats."""
    for finding in earlier:
        if finding.concerns in run.trace_ids or (is_proof(finding) and _is_repeated(finding.value, run)):
            yield finding


def may_reach_later_runs(analysis: Analysis) -> bool:
    """Whether `still_at_work` could bring any of its findings into another run."""
    own = ("", analysis.run.run_id)
    return any(
        finding.concerns not in own or (is_proof(finding) and _distinctive(finding.value))
        for finding in analysis.findings
    )


def _distinctive(value: str) -> list[Value]:
    return extract_values(value)[:1] if len(squeeze(value)) >= _DISTINCTIVE else []


def _is_repeated(value: str, run: Run) -> bool:
    """Whether the result repeats the wrong value, unless a tool has since returned it or the answer corrects it."""
    wrong = _distinctive(value)
    if not wrong or not any(
        same_value(said, wrong[0]) and said.step == wrong[0].step for said in extract_values(run.result or "")
    ):
        return False
    is_confirmed = any(squeeze(value) in squeeze(step.output or "") for step in calls_of(run))
    return not is_confirmed and not EVERY_LANGUAGE["correction"](run.result or "")


def after_complaint(run: Run, findings: list[Finding], outcome: Outcome) -> list[Finding]:
    """Adds the leads, and marks the findings behind the part that was named as wrong."""
    known = {(finding.turn, finding.value) for finding in findings if finding.value}
    findings = findings + [lead for lead in detect(run, on_demand=True) if (lead.turn, lead.value) not in known]
    if not outcome.value:
        return findings
    ledger = Ledger(run)
    lines = disputed_origins(ledger, outcome.value)
    upstream = {(mention.passage.turn, shown(mention)) for line in lines for mention in line}
    behind = [finding for finding in findings if (finding.turn, finding.value) in upstream]
    if not behind:
        origins = (
            line[0]
            for line in lines
            if line[0].passage.turn and line[0].passage.voice not in (Voice.REQUEST, Voice.CONTEXT)
        )
        behind = [as_finding(ledger, Fault(FaultKind.DISPUTED, origin, LEAD)) for origin in islice(origins, 1)]
    marked = [replace(finding, features=finding.features | {"behind_the_complaint": 1}) for finding in behind]
    return [*marked, *(finding for finding in findings if finding not in behind)]


def as_reviewed(findings: list[Finding], review: Review, first: Finding | None) -> list[Finding]:
    """Puts the responder's root first, reusing any finding at that step. `first` is the suspect they were shown."""
    there = [
        found
        for found in (first, *findings)
        if found and found.turn is review.turn and review.step in (None, found.step)
    ]
    if there:
        root = there[0]
        named = Finding(
            root.turn,
            root.step,
            root.kind,
            root.reason,
            root.evidence,
            {},
            Basis.REVIEW,
            root.decision_span_id,
            root.field,
            root.value,
            root.violation,
        )
    else:
        note = f": {excerpt(review.note)}" if review.note else ""
        reason = sentence(f"{review.source or 'A responder'} named {review.turn.agent} as the root{note}")
        named = Finding(
            review.turn,
            review.step or answering_step(review.turn),
            "named_by_responder",
            reason,
            [],
            basis=Basis.REVIEW,
        )
    return [named, *findings]
