"""Puts a fault into words and quotes that a reader can check against the spans."""

from attribution.analysis.findings import Evidence
from attribution.analysis.model import LLM_STEP
from attribution.analysis.provenance.faults import Fault, FaultKind
from attribution.analysis.provenance.ledger import Mention
from attribution.analysis.provenance.passages import Passage, Voice
from attribution.analysis.text.matching import in_cents

_CONTEXT = 70
_LONGEST_VALUE = 80


def shown(mention: Mention) -> str:
    return mention.passage.text[mention.value.start : mention.value.end][:_LONGEST_VALUE]


def quote(mention: Mention) -> str:
    text, value = mention.passage.text, mention.value
    start, end = max(value.start - _CONTEXT, 0), min(value.end, value.start + _LONGEST_VALUE) + _CONTEXT
    return ("…" if start else "") + text[start:end].strip() + ("…" if end < len(text) else "")


def author(passage: Passage) -> str:
    return passage.turn.agent if passage.turn else "the workflow"


def introduce(passage: Passage) -> str:
    """Who says it, as the start of a sentence that a quote completes."""
    match passage.voice:
        case Voice.REQUEST:
            return "the request said"
        case Voice.CONTEXT:
            return f"{author(passage)} was given"
        case Voice.TOOL_RESULT:
            return f"{passage.addressee} returned"
        case Voice.TASK:
            return f"{author(passage)} told {passage.addressee}"
        case Voice.ARGUMENTS:
            return f"{author(passage)} called {passage.addressee} with"
        case _:
            return f"{author(passage)} said"


def cite(mention: Mention, label: str = "") -> Evidence:
    return Evidence(mention.passage.span_id, label or introduce(mention.passage), quote(mention), shown(mention))


def reason(fault: Fault) -> str:
    passage = fault.claim.passage
    stated = f"{introduce(passage)} {shown(fault.claim)}"
    if fault.source:
        source = fault.source.passage
        was_its_own = source.voice is Voice.CONTEXT and source.turn is passage.turn
        unit = " cents" if in_cents(fault.source.value) and not in_cents(fault.claim.value) else ""
        return f"{stated}, though {'it was given' if was_its_own else introduce(source)} {shown(fault.source)}{unit}."
    if fault.objection:
        return f"{stated}, {fault.objection}."
    if fault.failed_tool:
        outcome = "failed" if fault.failed_tool.error is not None else "gave no result"
        return f"{stated} after {fault.failed_tool.name} {outcome}, and nothing it was given holds that value."
    if fault.kind is FaultKind.DISPUTED:
        verb = "took" if passage.given else "was the first to state"
        origin = f" from {passage.addressee}" if passage.given else ""
        return f"{author(passage)} {verb} {shown(fault.claim)}{origin}, which was reported as wrong."
    if passage.turn and all(step.kind is LLM_STEP for step in passage.turn.steps):
        return f"{stated} without calling a tool, and nothing it was given holds that value."
    return f"{stated}, which is in none of its inputs or tool results."


def evidence_for(fault: Fault, carriers: list[Mention]) -> list[Evidence]:
    evidence = [cite(fault.source)] if fault.source else []
    if step := fault.failed_tool:
        label = f"{step.name} {'returned' if step.error is None else 'failed'}"
        evidence.append(Evidence(step.span.span_id, label, (step.error or step.output or "")[: 3 * _CONTEXT]))
    return [*evidence, cite(fault.claim), *map(cite, carriers[-1:])]
