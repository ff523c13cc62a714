"""Names the agents that put a wrong value into a run."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from attribution.analysis.findings import Outcome, Suspect
from attribution.analysis.model import Run, StepKind, Turn
from attribution.analysis.provenance.counterparts import LEAD, PROOF
from attribution.analysis.provenance.evidence import evidence_for, reason
from attribution.analysis.provenance.faults import Fault, FaultKind
from attribution.analysis.provenance.fields import changed_currency, contradicted_fields
from attribution.analysis.provenance.judging import judge
from attribution.analysis.provenance.ledger import Ledger, Mention
from attribution.analysis.provenance.misplacements import misplaced_values, stale_values
from attribution.analysis.provenance.passages import Passage, Voice
from attribution.analysis.provenance.renamings import replaced_names
from attribution.analysis.provenance.reversals import reversed_states
from attribution.analysis.provenance.spread import (
    carriers,
    departs_from_earlier_task,
    repeated_in,
    was_meant,
    was_put_right,
)
from attribution.analysis.provenance.trail import ancestry, selected_values
from attribution.analysis.text.context import field_of
from attribution.analysis.text.names import is_address, is_distinctive
from attribution.analysis.text.values import Kind, Value

# Bounds that keep the work linear in the size of the run. The result's values come first.
_MOST_CLAIMS = 300
_MOST_NAMES = 30
_MOST_COMPARISONS, _CLAIM_COST = 100_000, 100
_MOST_FAULTS = 12
_MOST_REARRANGED = 40
_SPOKEN = frozenset((Voice.ANSWER, Voice.TASK))
_CONTRADICTED = 0.07
_POINT, _PROVEN = 0.1, 0.25  # What a point of evidence, and proof, add to a score.


def find_suspects(run: Run, outcome: Outcome | None) -> list[Suspect]:
    """At most one for each turn, likeliest first. Mere leads are given only once the run is reported bad."""
    ledger = Ledger(run)
    if outcome is None or not outcome.bad:
        return _proven(ledger)
    # The search for leads costs several times more, and adds nothing to a proof unless a part is named.
    if not outcome.value and (proven := _proven(ledger)):
        return proven
    ranked = _ranked(ledger, is_bad=True, wrong_part=outcome.value)
    if ranked:
        _promote(*ranked[:2])
    return ranked


def _proven(ledger: Ledger) -> list[Suspect]:
    return [suspect for suspect in _ranked(ledger, is_bad=False) if suspect.proven]


def _ranked(ledger: Ledger, *, is_bad: bool, wrong_part: str = "") -> list[Suspect]:
    faults = list(_faults(ledger, is_bad))
    if faults:
        faults = list(_standing(ledger, sorted(faults, key=lambda fault: -fault.points)[:_MOST_FAULTS], is_bad))
    faults += islice(_rearranged(ledger, is_bad), _MOST_FAULTS)
    if not faults and not wrong_part:
        return []
    disputed = _disputed(ledger, wrong_part, faults) if wrong_part else []
    suspects: dict[Turn, Suspect] = {}
    shown = {fault for fault in faults if fault.source or fault.objection or carriers(ledger, fault.claim)}
    for fault in dict.fromkeys([*disputed, *sorted(faults, key=lambda fault: fault not in shown)]):
        turn = fault.claim.passage.turn
        # Following a value through calculations is slow, and needless once its turn has a proven fault.
        if turn and (fault in shown or turn not in suspects or not suspects[turn].proven):
            suspect = _suspect(ledger, turn, fault, is_disputed=fault in disputed)
            if turn not in suspects or suspect.score > suspects[turn].score:
                suspects[turn] = suspect
    return sorted(suspects.values(), key=lambda suspect: -suspect.score)


def _standing(ledger: Ledger, faults: list[Fault], is_bad: bool) -> Iterator[Fault]:
    for fault in faults:
        if not was_put_right(ledger, fault):
            yield replace(fault, points=min(fault.points, LEAD - 1)) if was_meant(ledger, fault) else fault
        elif is_bad and departs_from_earlier_task(ledger, fault):
            yield replace(fault, points=min(fault.points, LEAD))


def _promote(first: Suspect, second: Suspect | None = None) -> None:
    """Once the result is known to be wrong, a strong lead with no rival is the explanation."""
    if not first.proven and first.score >= _score(LEAD) and (not second or second.score < first.score - _POINT / 2):
        first.proven = True
        first.score += _PROVEN


def _score(points: int) -> float:
    return _POINT * min(points, PROOF + 1) + _PROVEN * (points >= PROOF) + 0.02 * min(max(points - PROOF - 1, 0), 4)


def _faults(ledger: Ledger, is_bad: bool) -> Iterator[Fault]:
    budget = _MOST_COMPARISONS
    for passage, claims in _first_statements(ledger, is_bad).items():
        cost = _CLAIM_COST + sum([len(source.values) for source in ledger.received(passage)])
        affordable = claims[: budget // cost]
        budget -= cost * len(affordable)
        if affordable:
            yield from judge(ledger, passage, affordable, LEAD - 1 if is_bad else PROOF)
    for answer in ledger.answers:
        yield from contradicted_fields(ledger, answer)


def _rearranged(ledger: Ledger, is_bad: bool) -> Iterator[Fault]:
    """Faults that bring no new value into the run."""
    spoken = [passage for passage in ledger.passages if passage.voice in _SPOKEN]
    for passage in spoken[-_MOST_REARRANGED:]:
        if not is_bad and not passage.marked:
            continue
        yield from misplaced_values(ledger, passage, is_bad)
        if passage.voice is Voice.ANSWER:
            yield from changed_currency(ledger, passage)
            yield from stale_values(ledger, passage)
            if is_bad:
                yield from reversed_states(ledger, passage)
                yield from replaced_names(ledger, passage)


def _claims(ledger: Ledger, is_bad: bool) -> Iterator[tuple[Passage, list[Value]]]:
    """The result's values, then those that may have shaped it without appearing in it."""
    result = ledger.result
    yield result, result.values + [name for name in result.names[:_MOST_NAMES] if is_bad or is_distinctive(name)]
    names_left = _MOST_NAMES
    for passage in ledger.passages:
        if passage.is_call:
            yield passage, passage.values
            if names_left > 0 and (is_bad or "@" in passage.text):
                names = [name for name in passage.names if is_bad or is_address(name)][:names_left]
                names_left -= len(names)
                yield passage, names
        elif not passage.given and passage.voice is Voice.ANSWER and passage is not result:
            yield passage, passage.values if is_bad or _has_no_prose_source(passage) else passage.marked


def _has_no_prose_source(answer: Passage) -> bool:
    """Then even a bare number can be judged: by the name of a field, or by the lack of any result."""
    for step in answer.turn.steps if answer.turn else ():
        if step.kind is StepKind.TOOL and step.output and step.output[0] not in "{[":
            return False
    return True


def _first_statements(ledger: Ledger, is_bad: bool) -> dict[Passage, list[Value]]:
    statements: dict[Passage, list[Value]] = {}
    origins: set[Value] = set()
    for passage, claims in _claims(ledger, is_bad):
        for claim in claims:
            origin, value = ledger.first(passage, claim)
            if not origin.given and value not in origins:
                statements.setdefault(origin, []).append(value)
                origins.add(value)
                if len(origins) == _MOST_CLAIMS:
                    return statements
    return statements


def _disputed(ledger: Ledger, text: str, faults: list[Fault]) -> list[Fault]:
    """The faults behind the part that was reported as wrong or, failing any, where that part came from."""
    lines = [ancestry(ledger, value) for value in selected_values(ledger, text)]
    upstream = {(mention.passage, mention.value.start) for line in lines for mention in line}
    if behind := [fault for fault in faults if (fault.claim.passage, fault.claim.value.start) in upstream]:
        return behind
    origins = [line[0] for line in lines if line and line[0].passage.voice not in (Voice.REQUEST, Voice.CONTEXT)]
    return [Fault(FaultKind.DISPUTED, origin, LEAD - 1) for origin in origins[:1]]


def _feeds_the_result(ledger: Ledger, claim: Mention) -> bool:
    lines = (ancestry(ledger, Mention(ledger.result, value)) for value in ledger.result.values[:_MOST_FAULTS])
    return any(claim in line for line in lines)


def _suspect(ledger: Ledger, turn: Turn, fault: Fault, *, is_disputed: bool) -> Suspect:
    passage, value = fault.claim
    carried = carriers(ledger, fault.claim)
    in_result = passage is ledger.result or repeated_in(ledger.result, value) is not None
    points = fault.points + (is_disputed and fault.kind is not FaultKind.DISPUTED)
    if not (in_result or carried or fault.source or fault.objection):
        # Unless it fed a calculation, a value that nobody took up was an aside.
        is_aside = fault.points < PROOF or not _feeds_the_result(ledger, fault.claim)
        points = min(points - 1, LEAD) if is_aside else points
    elif value.kind is Kind.NAME and passage.is_call and not in_result and not fault.slip:
        points -= 1  # A planner may well add a place or a firm that it knows.
    # Among equals the earlier fault is the likelier root, since later ones may follow from it.
    tie_break = 0.01 * in_result + 0.005 * (1 - passage.order / len(ledger.passages))
    score = _score(points) + _POINT * (is_disputed and points >= LEAD)
    # A lead that shows what the value should have been outranks a figure that is merely unexplained.
    if points == LEAD and fault.is_contradicted:
        score += _CONTRADICTED * (1 + (fault.slip >= 2))
    decision = passage.step if passage.voice is Voice.TASK or not turn.decision else turn.decision
    return Suspect(
        turn=turn,
        kind=fault.kind.value,
        reason=reason(fault),
        evidence=evidence_for(fault, carried),
        score=round(score + tie_break, 4),
        proven=points >= PROOF,
        decision_span_id=decision.span.span_id if decision else "",
        field=field_of(value) or (field_of(fault.source.value) if fault.source else ""),
    )
