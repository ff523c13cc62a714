"""How strongly the evidence says that a value with no source was made up, in the points of `counterparts`."""

import re
from bisect import bisect_right
from operator import attrgetter
from typing import NamedTuple

from attribution.analysis.calls import came_to_nothing, found_nothing
from attribution.analysis.model import LLM_STEP, TOOL_STEP, Step, Turn
from attribution.analysis.provenance.ledger import Ledger, Mention, find_in
from attribution.analysis.provenance.passages import ARGUMENTS
from attribution.analysis.provenance.resemblance import significant_digits
from attribution.analysis.text.context import field_of, unit_of
from attribution.analysis.text.cues import (
    admits_failure,
    denies,
    is_approximate,
    is_called_an_identifier,
    is_general,
    is_judgement,
    speaks_generally,
)
from attribution.analysis.text.names import is_address, is_distinctive
from attribution.analysis.text.units import MONEY, TIME
from attribution.analysis.text.values import CODE, NAME, NUMBER, Value

_STANDARD = re.compile(r"(?:iso|iec|rfc|ieee|din|en|cve|cwe|sha|aes|utf|covid|icd|nist|pep|ifrs|asc|https?|tls|form)\d")
_PLACEHOLDER = re.compile("00000|xxx")
_RECENT, _RECENT_STEPS = 50, 100
_START = attrgetter("span.start_ns")
_HISTORY_ENDS = 2000  # A model may well know a date before this year.
_TERSE, _EXCERPT, _LONGEST_FAILURE = 160, 30, 300  # Characters.


class Invention(NamedTuple):
    points: int
    failed_tool: Step | None = None


def _specificity(value: Value) -> int:
    """From 0, which anyone might say, to 3, which only a system of record could know."""
    if value.kind is CODE:
        digits = sum(map(str.isdigit, value.key))
        if value.text.count(".") >= 2:
            return 2  # A version.
        if _PLACEHOLDER.search(value.key):
            return 1
        if len(value.key) < 5 or digits < 2 or _STANDARD.match(value.key) or value.text.islower():
            return int(bool(field_of(value)))
        return 3 if is_called_an_identifier(value) else 2
    if value.kind is NAME:
        if value.text.isupper():
            is_a_word = sum(letter in "AEIOU" for letter in value.text) > 1  # Such as CANCELLED.
            return 2 if is_distinctive(value) and not is_a_word else 0
        return int(is_address(value) or " " in value.text)
    if value.kind is not NUMBER:
        is_history = bool(value.days) and 0 < value.days[0].year < _HISTORY_ENDS and not field_of(value)
        return 2 if value.days and value.days[0].day and not is_history else 1
    return _number_specificity(value)


def _number_specificity(value: Value) -> int:
    unit, digits = unit_of(value), len(significant_digits(value))
    if unit and unit.dimension == MONEY:
        return 3 if digits >= 3 else 2
    if not unit and value.step == 1 and not field_of(value):
        if value.amount > 9999 and is_called_an_identifier(value):
            return 3
        return 0 if value.amount <= 12 or 1900 <= value.amount <= 2100 else 1 + (digits >= 2 and value.amount > 100)
    if unit and unit.dimension == TIME and value.step >= 1 and not field_of(value):
        return 1
    return 2 if value.amount or field_of(value) else 0


def _calls_before(turn: Turn, time_ns: int) -> list[Step]:
    end = bisect_right(turn.steps, time_ns, key=_START)
    recent = turn.steps[end - _RECENT_STEPS if end > _RECENT_STEPS else 0 : end]
    return [step for step in recent if step.kind is not LLM_STEP]


def _unrecovered(tools: list[Step]) -> Step | None:
    last_calls = {step.name: step for step in tools}
    # A failed test run or build still has much to tell.
    failures = (step for step in reversed(last_calls.values()) if len(step.output or "") < _LONGEST_FAILURE)
    return next(filter(came_to_nothing, failures), None)


def _spoke_after(turn: Turn, failed: Step) -> bool:
    """A call that fails after the model's last word, such as sending the reply, was not covered up."""
    replies = [step for step in turn.steps if step.kind is LLM_STEP]
    return not replies or replies[-1].span.start_ns >= failed.span.start_ns or bool(replies[-1].requests)


def weigh_invention(ledger: Ledger, claim: Mention, least_points: int) -> Invention:
    passage, value = claim
    turn = passage.turn
    points = _specificity(value)
    if turn is None or not points or value in ledger.coincidences:
        return Invention(0)
    calls = _calls_before(turn, passage.time_ns)
    tools = [step for step in calls if step.kind is TOOL_STEP]
    failed = _unrecovered(tools) if tools else None
    if failed and _spoke_after(turn, failed):
        return _covers_up(claim, points, failed, tools) if ledger.is_complete(passage) else Invention(0)
    if passage.is_call:
        pass  # Limits, budgets and keys are the caller's to choose.
    elif not calls and turn.ended:
        points += _skipped_its_tools(ledger, claim, points)
    elif value.kind is CODE and points == 3:
        points += 1
    # Testing points first saves work. If the record is incomplete, the value may have an unrecorded source.
    if points < least_points or not ledger.is_complete(passage):
        return Invention(0)
    if passage.is_call:
        return Invention(points - _is_loose(value))
    if is_judgement(value) and not (passage.step and not calls and passage.step.offered_tools()):
        return Invention(0)
    return Invention(points - 2 * _is_loose(value))


def _is_loose(value: Value) -> bool:
    return is_approximate(value) or is_general(value)


def _covers_up(claim: Mention, specificity: int, failed: Step, tools: list[Step]) -> Invention:
    passage, value = claim
    fell_back = not came_to_nothing(tools[-1])
    if passage.voice is ARGUMENTS and (passage.addressee == failed.name or specificity < 3):
        return Invention(0)  # The agent retries with another day, limit or spelling, or fixes the cause.
    was_empty = found_nothing(failed)
    if was_empty and any(other.amounts == (0,) for other in passage.values[:_RECENT]):
        return Invention(min(specificity, 2), failed)  # The agent reports that there were none.
    is_open = (admits_failure(passage.text) or (was_empty and denies(passage.text))) and not field_of(value)
    if fell_back or is_open:
        return Invention(min(specificity + 1, 3 if is_open else 4) - _is_loose(value), failed)
    had_nothing = not passage.is_call and all(map(came_to_nothing, tools))
    return Invention(specificity + 2 + had_nothing - _is_loose(value) * (1 + (specificity < 2)), failed)


def _skipped_its_tools(ledger: Ledger, claim: Mention, specificity: int) -> int:
    passage, value = claim
    had_tools = passage.step and passage.step.offered_tools()
    if not had_tools and specificity < 3:
        return 0
    carried = [
        other for other in passage.values[:_RECENT] if _specificity(other) >= 2 and not ledger.is_new(passage, other)
    ]
    # An answer that rests on what it was given is a write-up, and the rest of it is an aside.
    is_write_up = len(carried) >= 3 and not field_of(value)
    if had_tools:
        if field_of(value) or (specificity == 3 and value.kind is CODE):
            return 2
        is_chatty = len(passage.text) > _TERSE or speaks_generally(passage.text) or any(other.unit for other in carried)
        if specificity == 3 and is_write_up and not _was_taken_up(ledger, claim):
            return 0
        # Any model knows rates, fines and limits. Only one that was sent to fetch a figure owes a source for it.
        was_sent = passage.turn is not None and passage.turn.dispatcher is not None
        if was_sent and specificity == 3:
            return 2
        return 2 if was_sent and not is_write_up and not is_chatty else 3 - specificity
    return int(value.kind is CODE or (not is_write_up and _was_taken_up(ledger, claim)))


def _was_taken_up(ledger: Ledger, claim: Mention) -> bool:
    """Whether another agent picked the value out, rather than passing the whole answer along."""
    passage, value = claim
    excerpt = passage.text[max(value.start - _EXCERPT, 0) : value.end + _EXCERPT]
    others = (other for other in ledger.later(passage)[:_RECENT] if not other.given and other.turn is not passage.turn)
    return any(excerpt not in other.text and find_in(other, value) for other in others)
