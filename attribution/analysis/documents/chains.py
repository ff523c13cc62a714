from typing import TypedDict

from attribution.analysis.chain.checked import what_was_checked
from attribution.analysis.contracts.documents import CheckDocument, check_document
from attribution.analysis.coordination.documents import FlagDocument, flag_document
from attribution.analysis.documents.outcomes import OutcomeDocument, ReviewDocument, outcome_document, review_document
from attribution.analysis.documents.violations import ViolationDocument, violation_document
from attribution.analysis.excerpts import excerpt
from attribution.analysis.findings import Analysis, Suspect


class EvidenceDocument(TypedDict):
    span_id: str
    label: str
    quote: str
    value: str


class SuspectDocument(TypedDict):
    agent: str
    trace_id: str
    span_id: str
    step_span_id: str | None
    decision_span_id: str | None
    dispatcher: str | None
    kind: str
    reason: str
    proven: bool
    basis: str
    author: str | None
    confidence: float
    score: float
    field: str | None
    contract_id: str | None
    evidence: list[EvidenceDocument]


class DecisionDocument(TypedDict):
    span_id: str
    agent: str
    quote: str


class ChainDocument(TypedDict):
    run_id: str
    trace_ids: list[str]
    conversation_id: str
    workflow: str
    verdict: str
    conclusion: str
    result: str | None
    suspects: list[SuspectDocument]
    decision: DecisionDocument | None
    violations: list[ViolationDocument]
    checks: list[CheckDocument]
    flags: list[FlagDocument]
    missing: list[str]
    checked: list[str]
    unchecked: list[str]
    outcome: OutcomeDocument | None
    review: ReviewDocument | None


def chain_document(analysis: Analysis) -> ChainDocument:
    run, chain = analysis.run, analysis.chain
    checked = what_was_checked(analysis)
    return {
        "run_id": run.run_id,
        "trace_ids": run.trace_ids,
        "conversation_id": run.conversation_id,
        "workflow": run.workflow,
        "verdict": chain.verdict.value,
        "conclusion": chain.conclusion,
        "result": run.result,
        "suspects": [suspect_document(suspect) for suspect in chain.suspects],
        "decision": _decision(analysis),
        "violations": [violation_document(violation, run.run_id) for violation in analysis.violations],
        "checks": [check_document(check) for check in analysis.checks],
        "flags": [flag_document(flag) for flag in analysis.coordination.flags],
        "missing": chain.missing,
        "checked": checked.done,
        "unchecked": checked.not_done,
        "outcome": outcome_document(analysis),
        "review": review_document(analysis),
    }


def _decision(analysis: Analysis) -> DecisionDocument | None:
    """The decision behind the first suspect."""
    suspects = analysis.chain.suspects
    if not (span_id := suspects[0].decision_span_id if suspects else ""):
        return None
    for turn in (turn for run in analysis.run.conversation for turn in run.turns):
        for step in turn.steps:
            if step.span.span_id == span_id:
                calls = " ".join(f"{request.name}({request.arguments})" for request in step.requests)
                return {"span_id": span_id, "agent": turn.agent, "quote": excerpt(calls or step.output or "")}
    return {"span_id": span_id, "agent": "", "quote": ""}


def suspect_document(suspect: Suspect) -> SuspectDocument:
    turn = suspect.turn
    return {
        "agent": turn.agent,
        "trace_id": turn.span.trace_id,
        "span_id": turn.span.span_id,
        "step_span_id": suspect.step.span.span_id if suspect.step else None,
        "decision_span_id": suspect.decision_span_id or None,
        "dispatcher": turn.dispatcher.agent if turn.dispatcher else None,
        "kind": suspect.kind,
        "reason": suspect.reason,
        "proven": suspect.proven,
        "basis": suspect.basis.value,
        "author": suspect.author or None,
        "confidence": round(suspect.confidence, 3),
        "score": round(suspect.confidence, 3),
        "field": suspect.field or None,
        "contract_id": suspect.violation.contract_id if suspect.violation else None,
        "evidence": [
            {"span_id": found.span_id, "label": found.label, "quote": found.quote, "value": found.value}
            for found in suspect.evidence
        ],
    }
