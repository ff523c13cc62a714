"""Whether a source value went missing from a passage, and how surely a new value took its place."""

from typing import NamedTuple

from attribution.analysis.provenance.ledger import Mention, find_in
from attribution.analysis.provenance.passages import CONTEXT, REQUEST, Passage
from attribution.analysis.provenance.resemblance import (
    TELLING_SLIP,
    are_weeks_apart,
    as_fraction,
    same_unit,
    significant_digits,
    slip,
)
from attribution.analysis.text.context import word_before
from attribution.analysis.text.cues import is_bookkeeping, is_deadline, speaks_of_relative_days
from attribution.analysis.text.matching import keys_of, same_value
from attribution.analysis.text.units import MONEY, PERCENT
from attribution.analysis.text.values import DATE, NAME, NUMBER, TIME_OF_DAY, Value

MANY, CROWD = 60, 600  # Values.
SHORTLIST = 12
MOMENTS = (DATE, TIME_OF_DAY)
_NEAR = 50  # Characters.


class Counterpart(NamedTuple):
    source: Mention
    points: int
    slip: int
    label: int
    is_in_place: bool = False

    @property
    def is_named(self) -> bool:
        """The claim and the source are labelled alike."""
        return self.label >= 2


def is_stated(passage: Passage, candidate: Counterpart, given: set[float]) -> bool:
    source = candidate.source.value
    if source.kind is NAME:
        return find_in(passage, source) is not None
    if source not in passage.repeats:
        words = passage.spelled if source.kind is NUMBER and source.amount <= 100 and source.step >= 1 else []
        passage.repeats[source] = [value for value in (*_like(passage, source), *words) if same_value(value, source)]
    return any(not _is_near_by_chance(value, candidate, given) for value in passage.repeats[source])


def _is_near_by_chance(value: Value, candidate: Counterpart, given: set[float]) -> bool:
    """Whether `value` only seems to round the source: it was given separately, or is too vague to outweigh a slip."""
    source = candidate.source.value
    if value.kind is not NUMBER or source.kind is not NUMBER or value.amount in source.amounts:
        return False
    is_vague = len(significant_digits(value)) == 1 < len(significant_digits(source))
    return (value.amount in given and value.unit == source.unit) or (is_vague and candidate.slip >= TELLING_SLIP)


def _like(passage: Passage, source: Value) -> list[Value]:
    """In a large table of data, only exact copies are considered."""
    if len(passage.values) <= CROWD:
        return passage.values
    return [value for key in keys_of(source) for value in passage.by_key.get(key, ())[:SHORTLIST]]


def most_for_its_place(passage: Passage, claim: Value, candidate: Counterpart) -> int:
    """The most that `takes_its_place` can give."""
    if claim.kind is not NUMBER:
        return 3 if candidate.points or claim.kind is NAME else 2
    return 3 if claim.unit and _is_direct(passage, candidate) and len(significant_digits(claim)) >= 3 else 2


def _is_direct(passage: Passage, candidate: Counterpart) -> bool:
    return candidate.source.passage.given and candidate.source.passage.turn is passage.turn


def takes_its_place(passage: Passage, claim: Value, candidate: Counterpart, displaced: list[Mention]) -> int:
    """Points for the candidate being the only value of its sort that the passage left out."""
    source = candidate.source.value
    in_place = word_before(claim) == word_before(source)
    if not candidate.points and not (claim.kind is NAME and in_place):
        return 0
    rivals = [other for _, other in displaced if not same_value(source, other)]
    if claim.kind is NUMBER:
        is_alone = not any(same_unit(claim, other) for other in rivals)
        return (len(displaced) < SHORTLIST or candidate.is_named) + _like_amount(passage, claim, candidate, is_alone)
    is_instructed = passage.is_call and candidate.source.passage.voice in (REQUEST, CONTEXT)
    is_alone = candidate.is_named or all(slip(claim, other) < candidate.slip for other in rivals)
    if claim.kind is NAME and not candidate.slip:
        return is_instructed + (is_instructed and in_place) + (is_instructed and in_place and not rivals)
    if claim.kind in MOMENTS and candidate.slip:
        is_new_deadline = is_deadline(claim) and not is_deadline(source) and not candidate.is_named
        is_relative = (
            claim.kind is DATE
            and is_instructed
            and speaks_of_relative_days(source.within[max(source.start - _NEAR, 0) : source.end + _NEAR])
        )
        # Whole weeks are more often a window that the agent chose than a slip.
        doubts = is_bookkeeping(source) + is_new_deadline + are_weeks_apart(claim, source) * (1 + (candidate.slip > 1))
        return is_alone + 1 + is_instructed - doubts - 2 * is_relative
    return is_alone + (is_instructed or in_place)


def _like_amount(passage: Passage, claim: Value, candidate: Counterpart, is_alone: bool) -> int:
    source = candidate.source.value
    if not source.amount / 3 < as_fraction(claim, source) < source.amount * 3:
        return 0
    dimension = claim.unit.dimension if claim.unit else ""
    digits = len(significant_digits(claim))
    is_exact = bool(dimension) and digits >= 3
    # A round sum in a task may be a budget of the caller's own choosing.
    is_direct = _is_direct(passage, candidate)
    is_firm = is_exact or (dimension != MONEY and (passage.is_call or (is_direct and not candidate.points > 1)))
    is_sole = is_alone and is_firm and same_unit(claim, source)
    has_cents = dimension == MONEY and claim.step < 1
    # Beside a percentage, a figure that resembles nothing may come from a formula that is not tried here.
    may_be_calculated = not candidate.slip and any(
        value.unit and value.unit.dimension == PERCENT for value in passage.values[:MANY] if value is not claim
    )
    return is_sole + (
        is_exact and is_direct and candidate.slip < 3 and (has_cents or is_sole) and not may_be_calculated
    )
