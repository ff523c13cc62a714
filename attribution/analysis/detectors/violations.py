from attribution.analysis.calls import answering_step
from attribution.analysis.chain.producers import refused_input
from attribution.analysis.chain.turns import TurnIndex
from attribution.analysis.excerpts import cite, excerpt, sentence
from attribution.analysis.findings import (
    SHOWN,
    Basis,
    Evidence,
    Finding,
    Standing,
    Violation,
    ViolationType,
    decision_of,
)
from attribution.analysis.model import Run, Turn

_CLAUSES = {
    ViolationType.OBLIGATION_FAIL: "its output does not meet the obligation",
    ViolationType.EVIDENCE_MISSING: "it answered without the required evidence",
}


def violation_findings(run: Run, violations: list[Violation], proofs: list[Finding]) -> list[Finding]:
    """`proofs` come from other evidence, and explain a report that gives no detail."""
    index = TurnIndex(run)
    explanations = {proof.turn: proof for proof in reversed(proofs)}
    findings = []
    for violation in violations:
        if violation.charged:
            explanation = None if violation.step else explanations.get(violation.charged)
            findings.append(_finding(violation, violation.charged, explanation, index))
        elif violation.turn:
            findings += _possible_producers(violation, violation.turn, index)
    return findings


def contract_name(violation: Violation) -> str:
    version = violation.versions.contract_version
    return f"{violation.contract_id} v{version}" if version.isdigit() else violation.contract_id


def _finding(violation: Violation, turn: Turn, explanation: Finding | None, index: TurnIndex) -> Finding:
    standing = "drift" if violation.type is ViolationType.DRIFT_DETECTED else violation.standing.value
    refused = violation.turn
    if refused and refused.dispatcher is turn:
        step, decision = refused.decision, decision_of(refused)
    elif explanation:
        step, decision = explanation.step, explanation.decision_span_id
    else:
        step, decision = violation.step or answering_step(turn), ""
    return Finding(
        turn,
        step,
        violation.type.value,
        sentence(_reason(violation, turn, explanation)),
        _evidence(violation, turn, index, is_explained=explanation is not None),
        {standing: 1, SHOWN: standing == Standing.ORIGIN},
        Basis.CONTRACT,
        decision_span_id=decision,
        field=violation.fields[0] if violation.fields else "",
        violation=violation,
    )


def _reason(violation: Violation, turn: Turn, explanation: Finding | None) -> str:
    contract, message = contract_name(violation), excerpt(violation.message)
    if violation.type is ViolationType.DRIFT_DETECTED:
        return f"{turn.agent} was reported as drifting under {contract}{message and ': '}{message}"
    if violation.repaired_by:
        repairer = "a retry" if violation.repaired_by.agent == turn.agent else violation.repaired_by.agent
        return f"{violation.worker} broke {contract}, but {repairer} repaired it"
    detail = message or (explanation.reason if explanation else "")
    for name in violation.fields[:1]:
        # The sentence has a colon already.
        detail = detail.replace(f"{name}: ", f"{name} ", 1)
    if detail.startswith(f"{turn.agent} "):
        detail = f"it{detail.removeprefix(turn.agent)}"
    if violation.type is ViolationType.PRECONDITION_FAIL:
        failed = f"input that failed the precondition of {contract}"
        return f"{turn.agent} gave {violation.worker} {failed}{detail and ': '}{detail}"
    after = " after an earlier fault reached it" if violation.standing is Standing.DOWNSTREAM else ""
    return f"{turn.agent} broke {contract}{after}: {detail or _CLAUSES[violation.type]}"


def _evidence(violation: Violation, turn: Turn, index: TurnIndex, *, is_explained: bool) -> list[Evidence]:
    span_id = violation.turn.span.span_id if violation.turn else violation.span_id
    evidence = []
    if call := violation.step:
        span_id = call.span.span_id
        evidence.append(cite(span_id, f"{turn.agent} called {call.name} with", call.arguments or "no arguments"))
    elif turn.output and not is_explained and not (violation.turn and violation.turn.dispatcher is turn):
        evidence.append(cite(turn.span.span_id, f"{turn.agent} said", turn.output))
    if violation.type is ViolationType.PRECONDITION_FAIL and (given := refused_input(violation, index)):
        evidence.append(cite(span_id, f"{violation.worker} was given", given))
    label = f"{contract_name(violation)} {'was checked' if violation.checked else 'reported'}"
    return [*evidence, cite(span_id, label, violation.message or violation.type.value)]


def _possible_producers(violation: Violation, refused: Turn, index: TurnIndex) -> list[Finding]:
    """Leads for a failed precondition whose input cannot be followed back."""
    before = [turn for turn in index.ended_by(refused.span.start_ns) if turn.agent != refused.agent]
    previous = next((turn for turn in before if turn is not refused.dispatcher), None)
    failed = f"{refused.agent}, whose input failed the precondition of {contract_name(violation)}."
    return [
        Finding(
            turn,
            refused.decision if decided is refused else answering_step(turn),
            violation.type.value,
            f"{turn.agent} {relation} {failed}",
            _evidence(violation, turn, index, is_explained=False),
            {"unknown_producer": 1},
            Basis.CONTRACT,
            decision_span_id=decision_of(decided),
            violation=violation,
        )
        for turn, relation, decided in (
            (previous, "ran just before", previous),
            (refused.dispatcher, "dispatched", refused),
        )
        if turn and decided
    ]
