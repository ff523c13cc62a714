"""Lines an answer up with a source. Agents mostly report values in the order in which they were given them."""

from math import isclose

from attribution.analysis.provenance.ledger import Mention
from attribution.analysis.provenance.passages import ANSWER, CONTEXT, REQUEST, TOOL_RESULT, Passage
from attribution.analysis.provenance.resemblance import as_fraction, comparable
from attribution.analysis.text.context import counted_noun, field_of, word_before
from attribution.analysis.text.cues import is_approximate, is_general
from attribution.analysis.text.values import NAME, NUMBER, Value

_MOST_VALUES = 40
_WIDEST_GAP = 3
_LIKE_SIZE, _SMALL = 4, 20
_SCALED_TOGETHER = 3


def fills_its_slot(passage: Passage, claim: Value, source: Mention) -> bool:
    """Whether the claim stands where the source value would be expected."""
    if claim.kind is NAME or is_approximate(claim) or is_general(claim) or not _is_like_in_size(claim, source.value):
        return False
    if passage.is_call:
        return source.passage.voice in (REQUEST, CONTEXT) and _has_same_neighbour(claim, source.value)
    is_reported = source.passage.voice is TOOL_RESULT and source.passage.turn is passage.turn
    return is_reported and passage.voice is ANSWER and _is_between_copies(passage, claim, source)


def _has_same_neighbour(claim: Value, source: Value) -> bool:
    return (
        claim.kind is NUMBER
        and claim.unit == source.unit
        and counted_noun(claim) == counted_noun(source)
        and word_before(claim) == word_before(source)
    )


def _is_between_copies(answer: Passage, claim: Value, source: Mention) -> bool:
    """Whether the source has no other similar value between the two that the answer copied around the claim.

    Order is ignored if the claim is in a field and the answer copied all the source's other values.
    """
    given, original = source.passage.values, source.value
    if max(len(given), len(answer.values)) > _MOST_VALUES or claim not in answer.values:
        return False
    alike = [
        value
        for value in given
        if value.kind is claim.kind and comparable(claim, value) and _is_like_in_size(claim, value)
    ]
    at, original_at = answer.values.index(claim), given.index(original)
    before = _nearest_copy(answer.values[:at][::-1], source.passage, original_at)
    after = _nearest_copy(answer.values[at + 1 :], source.passage, original_at)
    if before is None and after is None:
        return len(given) == 1
    gap = given[0 if before is None else before + 1 : after]
    if len(gap) <= _WIDEST_GAP and [value for value in gap if value in alike] == [original]:
        return True
    return bool(field_of(claim)) and all(value is original or answer.holding(value) for value in given)


def _nearest_copy(values: list[Value], source: Passage, near: int) -> int | None:
    """The index in the source of the first of `values` that the source holds."""
    for value in values:
        if held := source.holding(value):
            return min(map(source.values.index, held), key=lambda place: abs(place - near))
    return None


def _is_like_in_size(claim: Value, source: Value) -> bool:
    if claim.kind is not NUMBER or (claim.step == source.step == 1 and max(claim.amount, source.amount) <= _SMALL):
        return True
    amount = as_fraction(claim, source)
    return max(amount, source.amount) < 1 or source.amount / _LIKE_SIZE < amount < source.amount * _LIKE_SIZE


def is_scaled_with_others(answer: Passage, claim: Value, source: Mention) -> bool:
    """Several values of the source were all multiplied by one factor, as for a recipe or another currency."""
    if claim.kind is not NUMBER or not source.value.amount or claim.amount == source.value.amount:
        return False
    factor = claim.amount / source.value.amount
    given, stated = (
        {value.amount for value in passage.values[:_MOST_VALUES] if value.kind is NUMBER and value.amount}
        for passage in (source.passage, answer)
    )
    scaled = [old for old in given - stated if any(isclose(old * factor, new, rel_tol=1e-3) for new in stated - given)]
    return len(scaled) >= _SCALED_TOGETHER
