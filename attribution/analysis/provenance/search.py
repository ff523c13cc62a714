"""Searches a run for the values that an agent got wrong."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from attribution.analysis.model import TOOL_STEP, Turn
from attribution.analysis.provenance.counterparts import LEAD, PROOF
from attribution.analysis.provenance.faults import Fault, FaultKind
from attribution.analysis.provenance.fields import contradicted_fields
from attribution.analysis.provenance.judging import judge
from attribution.analysis.provenance.ledger import Ledger, Mention
from attribution.analysis.provenance.passages import ANSWER, Passage
from attribution.analysis.provenance.spread import carriers, repeated_in, was_meant, was_put_right
from attribution.analysis.provenance.trail import ancestry, selected_values
from attribution.analysis.text.names import is_address, is_distinctive
from attribution.analysis.text.values import NAME, Value

# Bounds that keep the work linear in the size of the run. The result's values come first.
_MOST_CLAIMS = 300
_MOST_NAMES = 30
_MOST_COMPARISONS, _CLAIM_COST = 100_000, 100
_MOST_FAULTS = 12


def plain_faults(ledger: Ledger) -> Iterable[Fault]:
    """The strongest fault of each turn, among those that coincidence cannot explain."""
    plainest: dict[Turn | None, Fault] = {}
    for fault in _unexcused_faults(ledger, PROOF):
        if fault.points >= PROOF and fault.claim.passage.turn not in plainest and _mattered(ledger, fault):
            plainest[fault.claim.passage.turn] = fault
    return plainest.values()


def doubtful_faults(ledger: Ledger) -> Iterator[Fault]:
    """Faults that reach `LEAD`, one point short of proof. This search costs several times more."""
    for fault in _unexcused_faults(ledger, LEAD):
        # A capitalised word that no source holds is seldom worth a reader's time.
        if fault.points >= LEAD and (fault.source or fault.claim.value.kind is not NAME):
            yield replace(fault, points=LEAD)


def disputed_origins(ledger: Ledger, text: str) -> list[list[Mention]]:
    """For each value in a text that was reported as wrong: where it began, and what it was made from."""
    return [line for value in selected_values(ledger, text) if (line := ancestry(ledger, value))]


def _unexcused_faults(ledger: Ledger, least_points: int) -> Iterator[Fault]:
    faults = sorted(_faults(ledger, least_points), key=lambda fault: (-fault.points, not fault.source))
    return (
        fault for fault in faults[:_MOST_FAULTS] if not was_put_right(ledger, fault) and not was_meant(ledger, fault)
    )


def _mattered(ledger: Ledger, fault: Fault) -> bool:
    passage, value = fault.claim
    if passage is ledger.result or repeated_in(ledger.result, value):
        return True
    if value.kind is NAME and passage.is_call and not fault.slip:
        return False  # A planner may well add a place or a firm that it knows.
    if fault.kind is not FaultKind.INVENTED or carriers(ledger, fault.claim):
        return True
    # Unless it fed a calculation, a value that nobody took up was an aside.
    lines = (ancestry(ledger, Mention(ledger.result, value)) for value in ledger.result.values[:_MOST_FAULTS])
    return any(fault.claim in line for line in lines)


def _faults(ledger: Ledger, least_points: int) -> Iterator[Fault]:
    budget = _MOST_COMPARISONS
    statements = _first_statements(ledger, thorough=least_points < PROOF)
    for passage, claims in statements.items():
        received = ledger.received(passage)
        # A text has fewer values than characters, so a lone passage can mostly be afforded without parsing.
        if len(statements) > 1 or len(claims) * (_CLAIM_COST + sum([len(source.text) for source in received])) > budget:
            cost = _CLAIM_COST + sum([len(source.values) for source in received])
            del claims[budget // cost :]
            budget -= cost * len(claims)
        if claims:
            yield from judge(ledger, passage, claims, least_points)
    for answer in ledger.answers:
        yield from contradicted_fields(ledger, answer)


def _claims(ledger: Ledger, thorough: bool) -> Iterator[tuple[Passage, list[Value]]]:
    """The result's values, then those that may have shaped it without appearing in it."""
    result = ledger.result
    yield result, result.values + [name for name in result.names[:_MOST_NAMES] if is_distinctive(name)]
    names_left = _MOST_NAMES
    for passage in ledger.passages:
        if passage.is_call:
            yield passage, passage.values
            if names_left > 0 and (thorough or "@" in passage.text):
                names = [name for name in passage.names if thorough or is_address(name)][:names_left]
                names_left -= len(names)
                yield passage, names
        elif not passage.given and passage.voice is ANSWER and passage is not result:
            yield passage, passage.values if thorough or _has_no_prose_source(passage) else passage.marked


def _has_no_prose_source(answer: Passage) -> bool:
    """Whether no tool of the turn returned prose. Then field names, or the lack of results, can judge bare numbers."""
    for step in answer.turn.steps if answer.turn else ():
        if step.kind is TOOL_STEP and step.output and step.output[0] not in "{[":
            return False
    return True


def _first_statements(ledger: Ledger, *, thorough: bool) -> dict[Passage, list[Value]]:
    statements: dict[Passage, list[Value]] = {}
    origins: set[Value] = set()
    for passage, claims in _claims(ledger, thorough):
        for claim in claims:
            if ledger.was_first_prompted(passage, claim):
                continue
            origin, value = ledger.first(passage, claim)
            if not origin.given and value not in origins and not ledger.was_prompted(origin, value):
                statements.setdefault(origin, []).append(value)
                origins.add(value)
                if len(origins) == _MOST_CLAIMS:
                    return statements
    return statements
