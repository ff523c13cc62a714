"""What the words around a value say about it: how firmly it is stated, and what it stands for."""

import re
from functools import lru_cache

from attribution.analysis.text.context import (
    clause_before,
    field_of,
    plain_field,
    sentence_before,
    unit_of,
    word_before,
    words_beside,
)
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.values import CODE, NAME, NUMBER, Value, remembered

_RANGE_AFTER = re.compile(r"\s?(?:[-–—~]|to|bis|à|至|到)\s?[$€£¥]?\d|\+|左右|多|余| or so")
_RANGE_BEFORE = re.compile(r"\d[%€]?\s?(?:[-–—~]|to|bis|à|至|到)\s?$")
_TIME_ZONE = re.compile(r"\dZ|:\d\d[+-]\d\d:?[03]0|\b(?:UTC|GMT|[A-Z]{1,3}T|MES?Z|local|Ortszeit)\b(?!-\d{3})|时间")


def is_serial_number(value: Value) -> bool:
    """Five or more digits with no unit or separator may be an identifier, which no calculation produces."""
    if value.kind is not NUMBER or unit_of(value) or len(value.text) < 5 or not value.text.isdigit():
        return False
    return is_called_an_identifier(value) or (
        not field_of(value) and word_before(value).isalpha() and len(value.text) > 5
    )


@remembered
def is_approximate(value: Value) -> bool:
    """Hedged, as in "about 600", or one end of a range."""
    if value.kind in (CODE, NAME) or field_of(value):
        return False
    if EVERY_LANGUAGE["approximate"](clause_before(value, 18)):
        return True
    return bool(value.kind is NUMBER and (_RANGE_AFTER.match(value.within, value.end) or _range_before(value)))


@remembered
def bound_of(value: Value) -> int:
    """1 for an upper bound, -1 for a lower one, and otherwise 0."""
    lead_in = value.before(12)
    return 1 if EVERY_LANGUAGE["at_most"].ends(lead_in) else -EVERY_LANGUAGE["at_least"].ends(lead_in)


def _range_before(value: Value) -> bool:
    return bool(_RANGE_BEFORE.search(value.within, value.start - 7, value.start))


@remembered
def is_general(value: Value) -> bool:
    """Advice, an example, a supposition or a general truth: no statement about the case at hand."""
    lead_in = "" if field_of(value) else sentence_before(value, 160)
    return EVERY_LANGUAGE["usually"](lead_in) or EVERY_LANGUAGE["supposing"](lead_in)


def asks_for_a_proposal(text: str) -> bool:
    return EVERY_LANGUAGE["proposal"](text)


def speaks_generally(text: str) -> bool:
    return EVERY_LANGUAGE["usually"](text)


@lru_cache(maxsize=4096)
def _field_is(field: str, kind: str) -> bool:
    return EVERY_LANGUAGE[kind](plain_field(field))


def is_called_money(value: Value) -> bool:
    return _field_is(field_of(value), "money_field") and "rate" not in field_of(value)


def is_called_a_rate(value: Value) -> bool:
    return _field_is(field_of(value), "rate_field")


def is_called_derived(value: Value) -> bool:
    """An average, a net or a rate per thousand."""
    return EVERY_LANGUAGE["derived"](words_beside(value))


def is_deadline(value: Value) -> bool:
    lead_in = plain_field(field_of(value)) or clause_before(value, 24)
    return EVERY_LANGUAGE["deadline"](lead_in) or value.within.startswith(("前", "之前"), value.end)


def speaks_of_relative_days(text: str) -> bool:
    return EVERY_LANGUAGE["relative_day"](text)


def is_bookkeeping(value: Value) -> bool:
    """A record's own timestamp, which answers rarely mean to repeat."""
    return _field_is(field_of(value), "bookkeeping_field")


@remembered
def is_total(value: Value) -> bool:
    return EVERY_LANGUAGE["total"](words_beside(value))


def is_called_an_identifier(value: Value) -> bool:
    return EVERY_LANGUAGE["identifier"](plain_field(field_of(value)) or clause_before(value, 36))


def denies(text: str) -> bool:
    return EVERY_LANGUAGE["denial"](text)


def admits_failure(text: str) -> bool:
    return EVERY_LANGUAGE["admission"](text)


def mentions_a_time_zone(value: Value) -> bool:
    return bool(_TIME_ZONE.search(value.within, value.start, value.end + 16))


def is_judgement(value: Value) -> bool:
    """A score, a rating or a confidence, which an agent may form for itself."""
    return EVERY_LANGUAGE["judgement"](plain_field(field_of(value)) or sentence_before(value, 40))
