"""Agents also change values on purpose. Where one may have, a likeness to the source is no proof."""

import re
from math import isclose

from attribution.analysis.provenance.alignment import is_scaled_with_others
from attribution.analysis.provenance.counterparts import LEAD
from attribution.analysis.provenance.displacement import MANY, MOMENTS, Counterpart
from attribution.analysis.provenance.ledger import Ledger, Mention
from attribution.analysis.provenance.passages import ANSWER, CONTEXT, REQUEST, TASK, TOOL_RESULT, Passage
from attribution.analysis.provenance.resemblance import (
    CLEAR_SLIP,
    TELLING_SLIP,
    has_same_digits,
    is_next_or_previous,
    same_field,
)
from attribution.analysis.text.context import field_of, is_small_count, unit_of
from attribution.analysis.text.cues import (
    asks_for_a_proposal,
    is_called_derived,
    is_deadline,
    is_serial_number,
    mentions_a_time_zone,
)
from attribution.analysis.text.units import MONEY
from attribution.analysis.text.values import CODE, DATE, NAME, NUMBER, TIME_OF_DAY, Value

_IN_THOUSANDS = re.compile("thousands|millions|000s|tsd|千元|万元", re.IGNORECASE)
_SMALLEST_UNITS = 1e6  # Micros, satoshis and the like have at least this many to the whole unit.
_MISTYPED_DIGITS = str.maketrans("oil", "011")
_PERIOD = re.compile(r"(?:[fc]y|[qh]\d)(?:20)?\d\d|20\d\d[qh]\d")


def most_points(ledger: Ledger, claim: Mention, counterpart: Counterpart) -> int:
    """The counterpart's points, less what the agent's own choice could account for."""
    (passage, value), source = claim, counterpart.source
    if counterpart.slip < TELLING_SLIP and is_scaled_with_others(passage, value, source):
        return min(counterpart.points, LEAD - 1)
    limit = _limit_in_call if passage.is_call else _limit_in_answer
    points = min(counterpart.points, limit(ledger, claim, counterpart) or counterpart.points)
    if points > LEAD and (_may_be_proposed(ledger, claim, counterpart) or _may_be_worked_out(claim, counterpart)):
        return LEAD
    return points


def _may_be_proposed(ledger: Ledger, claim: Mention, counterpart: Counterpart) -> bool:
    """Whether the agent may have chosen a nearby value, such as a price just under a rival's or an hour earlier."""
    (passage, value), source = claim, counterpart.source
    if _PERIOD.fullmatch(value.key):
        return True
    if value.kind is NAME or has_same_digits(value, source.value):
        return False
    is_from_its_task = not passage.is_call and source.passage.voice in (REQUEST, CONTEXT)
    if is_from_its_task and value.kind is not CODE and asks_for_a_proposal(source.passage.text):
        return True
    if counterpart.label or counterpart.is_in_place:
        return False
    if passage.is_call and value.kind in MOMENTS:
        return _is_a_step_away(value, source.value) and (value.kind is TIME_OF_DAY or is_deadline(value))
    if passage.is_call and value.kind is CODE:
        return False
    is_a_write_up = sum(bool(passage.holding(other)) for other in source.passage.values[:MANY]) >= 2
    return not is_a_write_up and ledger.first(*source).passage.voice is not TOOL_RESULT


def _is_a_step_away(moment: Value, source: Value) -> bool:
    """Within an hour for times, or two days for dates."""
    if moment.kind is TIME_OF_DAY:
        return abs(moment.amount - source.amount) <= 60
    return any(
        stated.month == given.month and 0 < abs(stated.day - given.day) <= 2
        for stated in moment.days
        for given in source.days
    )


def _may_be_worked_out(claim: Mention, counterpart: Counterpart) -> bool:
    """Whether the claim may follow from an unstated operand: one item sold, a tax rate, a unit's size, a time zone."""
    (passage, value), source = claim, counterpart.source.value
    if value.kind is DATE:
        return mentions_a_time_zone(source) and _is_a_step_away(value, source) and not same_field(value, source)
    if value.kind is not NUMBER or not value.amount or same_field(value, source):
        return False
    is_one_more_or_less = value.step == source.step == 1 and abs(value.amount - source.amount) == 1
    if is_one_more_or_less and not (passage.is_call or is_small_count(value) or is_serial_number(value)):
        return True
    ratio, is_unlabelled = source.amount / value.amount, not unit_of(source)
    if is_unlabelled and source.step == 1 and ((isclose(ratio, 100) and value.step < 1) or ratio >= _SMALLEST_UNITS):
        return True
    if (isclose(ratio, 1e-3) or isclose(ratio, 1e-6)) and _IN_THOUSANDS.search(source.within):
        return True
    return counterpart.slip < CLEAR_SLIP and is_called_derived(value) and not is_called_derived(source)


def _limit_in_answer(ledger: Ledger, claim: Mention, counterpart: Counterpart) -> int | None:
    passage, value = claim
    if counterpart.slip + counterpart.is_named < TELLING_SLIP and not ledger.is_complete(passage):
        return LEAD - 1  # The value may come from an unrecorded source, unless it is a clear slip.
    if value.kind is NAME and len(value.text.split()) > 2 and not field_of(counterpart.source.value):
        return LEAD  # A heading, reworded.
    return LEAD if is_small_count(value) and not field_of(value) else None  # The agent may have counted it.


def _limit_in_call(ledger: Ledger, claim: Mention, counterpart: Counterpart) -> int | None:
    (call, value), source = claim, counterpart.source
    was_found_out = source.passage.voice in (TOOL_RESULT, ANSWER)
    if was_found_out and value.kind in (CODE, NUMBER) and is_next_or_previous(value, source.value):
        return LEAD - (source.passage.voice is TOOL_RESULT)
    if value.kind is CODE and value.key == source.value.key.translate(_MISTYPED_DIGITS):
        return LEAD - 1  # The agent corrected a typo.
    if call.voice is TASK:
        # A planner that has heard back may have had reason to change a quantity.
        return LEAD if value.kind is NUMBER and counterpart.slip < 2 and _has_heard_back(ledger, call) else None
    if was_found_out and counterpart.slip < CLEAR_SLIP:
        # An agent reads a setting, a bid or a schedule in order to write another.
        return LEAD if counterpart.slip >= 2 else LEAD - 1
    return LEAD if _may_be_cents(value, source.value) else None


def _has_heard_back(ledger: Ledger, call: Passage) -> bool:
    return any(other.voice is not CONTEXT for other in ledger.received(call))


def _may_be_cents(claim: Value, source: Value) -> bool:
    """Payment tools often take whole cents without saying so."""
    unit = unit_of(source)
    if claim.kind is not NUMBER or unit_of(claim) or claim.step != 1:
        return False
    return unit is not None and unit.dimension == MONEY and round(source.amount * 100) == claim.amount
