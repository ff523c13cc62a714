"""What became of a value after it was stated: who carried it on, and whether anyone put it right."""

from math import isclose

from attribution.analysis.provenance.faults import Fault
from attribution.analysis.provenance.ledger import Ledger, Mention, find_in
from attribution.analysis.provenance.passages import ANSWER, ARGUMENTS, Passage
from attribution.analysis.provenance.resemblance import significant_digits
from attribution.analysis.text.context import sentence_of
from attribution.analysis.text.matching import same_value
from attribution.analysis.text.values import NAME, NUMBER, Value, extract_values


def repeated_in(passage: Passage, value: Value) -> Value | None:
    """Like `find_in`, but here the passage may have rounded `value`, not the other way round."""
    if value.kind is NAME:
        return find_in(passage, value)
    return next((other for other in passage.values if same_value(other, value)), None)


def carriers(ledger: Ledger, origin: Mention) -> list[Mention]:
    """Each later task, call and answer that repeats the value, once for each span."""
    found: dict[str, Mention] = {}
    for passage in ledger.later(origin.passage):
        if (not passage.given or passage is ledger.result) and (value := repeated_in(passage, origin.value)):
            found.setdefault(passage.span_id, Mention(passage, value))
    return [mention for span_id, mention in found.items() if span_id != origin.passage.span_id]


def was_put_right(ledger: Ledger, fault: Fault) -> bool:
    passage, value = fault.claim
    if passage.is_call and fault.source:
        return _was_also_called_rightly(ledger, passage, fault.source.value, value)
    if passage is ledger.result:
        return False
    if repeated := repeated_in(ledger.result, value):
        # Another agent's "it is 12, not 21" is a correction.
        beside = extract_values(sentence_of(repeated)) if fault.source and passage.text != ledger.result.text else []
        return any(fault.source and same_value(other, fault.source.value) for other in beside)
    later = [other for other in ledger.later(passage) if other.voice is ANSWER and other.turn]
    if fault.source and any(_restores(other, fault.source.value) for other in later):
        return True
    return any(other.turn and passage.turn and other.turn.agent == passage.turn.agent for other in later) and (
        passage.voice is not ANSWER or not carriers(ledger, fault.claim)
    )


def _restores(passage: Passage, right: Value) -> bool:
    """A round 80 does not restore 81: the repeat must be precise."""
    repeat = repeated_in(passage, right)
    if repeat is None or repeat.kind is not NUMBER or right.kind is not NUMBER:
        return repeat is not None
    return len(significant_digits(repeat)) >= min(len(significant_digits(right)), 2 if repeat.unit else 3)


def was_meant(ledger: Ledger, fault: Fault) -> bool:
    """Whether the answer after a call states both the claim and its source, so the change was deliberate."""
    call, value = fault.claim
    if not call.is_call or not fault.source:
        return False
    for answer in ledger.later(call):
        if answer.voice is ANSWER and answer.turn:
            is_its_own = answer.turn is call.turn if call.voice is ARGUMENTS else answer.turn.agent == call.addressee
            if is_its_own:
                return bool(repeated_in(answer, value) and repeated_in(answer, fault.source.value))
    return False


def _was_also_called_rightly(ledger: Ledger, call: Passage, right: Value, wrong: Value) -> bool:
    """Whether another call had the right value, as after a retry or a deliberate look at the day before."""
    calls = [other for other in ledger.passages if other.is_call and other.addressee == call.addressee]
    if _is_a_share(calls, right, wrong):
        return True
    right_calls = [other for other in calls if other is not call and repeated_in(other, right)]
    if not right_calls:
        return False
    if call.voice is ARGUMENTS and any(other.turn is call.turn for other in right_calls):
        return True
    return not repeated_in(ledger.result, wrong) or repeated_in(ledger.result, right) is not None


def _is_a_share(calls: list[Passage], whole: Value, part: Value) -> bool:
    """The caller split a quantity between several calls."""
    shares = [value.amount for call in calls for value in call.values if part.unit and value.unit == part.unit]
    return len(shares) > 1 and isclose(sum(shares), whole.amount)
