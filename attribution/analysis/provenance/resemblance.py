"""How strongly the evidence says that one value is a corrupted copy of another, in points.

Points come from independent signs: the digits look like a slip, the words around both name the same thing, the units
agree. Each takes roughly a factor of ten off the odds of a coincidence.
"""

import re
from difflib import SequenceMatcher
from math import log10
from operator import ne

from attribution.analysis.text.context import (
    counted_noun,
    field_of,
    is_small_count,
    label_of,
    plain_field,
    unit_of,
)
from attribution.analysis.text.cues import is_called_a_rate, is_called_money
from attribution.analysis.text.dates import Day
from attribution.analysis.text.matching import in_cents, is_month_for_percentage
from attribution.analysis.text.names import is_address, opens_a_sentence
from attribution.analysis.text.units import MONEY, PERCENT, convert
from attribution.analysis.text.values import CODE, DATE, NAME, NUMBER, TIME_OF_DAY, Value, remembered

TELLING_SLIP, CLEAR_SLIP = 3, 4
_FAR = 30
_DIGIT_RUN = re.compile("[0-9]{1,18}")
_LETTERS, _DIGITS = re.compile("[a-z]+"), re.compile("[0-9]")


@remembered
def significant_digits(value: Value) -> str:
    return f"{value.amount:.13g}".partition("e")[0].replace(".", "").strip("0")


@remembered
def _written_digits(value: Value) -> str:
    return f"{value.amount / value.scale:.6f}".rstrip("0").lstrip("0")


def _is_transposition(left: str, right: str) -> bool:
    return len(left) == len(right) and sorted(left) == sorted(right) and sum(map(ne, left, right)) <= 3


def _is_one_edit(left: str, right: str) -> bool:
    if left[:1] != right[:1] and left[-1:] != right[-1:]:
        return len(left) <= 1 and len(right) <= 1
    if len(left) == len(right):
        return sum(map(ne, left, right)) == 1
    short, long = (left, right) if len(left) < len(right) else (right, left)
    return len(long) - len(short) == 1 and any(long[:at] + long[at + 1 :] == short for at in range(len(long)))


def _is_shifted(claim: Value, source: Value) -> bool:
    """The decimal point moved, and the result was rounded."""
    places = round(log10(source.amount / claim.amount)) if source.amount else 0
    return places != 0 and abs(source.amount / 10**places - claim.amount) <= claim.step / 2


def _number_slip(claim: Value, source: Value) -> int:
    """The source may have been rounded before it was miscopied: 4,652.8 to 4,650, and that to 6,450."""
    stated, given = significant_digits(claim), significant_digits(source)
    if len(set(stated).difference(given, "0")) > 1 + (len(stated) < len(given)):
        return 0  # A slip brings in one digit at most, and rounding another.
    if (found := _digit_slip(claim, source, stated, given)) or not 3 - (claim.step < 1) <= len(stated) < len(given):
        return found
    rounded = source.with_amount(float(f"{source.amount:.{len(stated)}g}"))
    return _digit_slip(claim, rounded, stated, significant_digits(rounded)) if rounded.amount != claim.amount else 0


def _in_unit_of(claim: Value, source: Value) -> Value | None:
    """An agent may convert a value and then miscopy it."""
    if in_cents(source) and not in_cents(claim):
        return claim.with_amount(source.amount / 100)
    if not claim.unit or not (given := unit_of(source)) or given == claim.unit:
        return None
    amount = convert(source.amount, given, claim.unit)
    return claim.with_amount(round(abs(amount) / claim.step) * claim.step) if amount else None


def _digit_slip(claim: Value, source: Value, stated: str, given: str) -> int:
    digits = len(stated) if len(stated) > len(given) else len(given)
    if stated == given:
        return min(digits + (claim.amount == source.amount), 4)  # Another power of ten, or another unit.
    if claim.unit and source.unit and claim.unit != source.unit:
        return 0
    if len(stated) >= 4 and _is_shifted(claim, source):
        return 4
    stated, given = _written_digits(claim), _written_digits(source)
    if claim.unit and as_fraction(claim, source) < claim.amount:
        given = f"{source.amount * 100:.6f}".rstrip("0").lstrip("0")
    elif claim.scale != source.scale:
        stated, given = (f"{value.amount:.6f}".rstrip("0") for value in (claim, source))
    if _is_transposition(stated, given):
        return min(digits, 4)
    return min(digits - 1, 4) if _is_one_edit(stated, given) else 0


def _day_slip(claim: Day, source: Day) -> int:
    if (claim.month, claim.day) == (source.day, source.month):
        return 3
    differing = [
        (stated, given) for stated, given in zip(claim, source, strict=True) if stated and given != stated and given
    ]
    if len(differing) != 1 or not (claim.day and source.day):
        return 0
    stated, given = (f"{part:02}" for part in differing[0])
    return 2 if _is_one_edit(stated, given) or _is_transposition(stated, given) else 1


def _time_slip(claim: Value, source: Value, dial: int) -> int:
    stated, given = (f"{value.amount // 60 % dial:02.0f}{value.amount % 60:02.0f}" for value in (claim, source))
    return 2 * (_is_one_edit(stated, given) or _is_transposition(stated, given))


def are_weeks_apart(claim: Value, source: Value) -> bool:
    pairs = [(stated, given) for stated in claim.days for given in source.days if stated.month == given.month]
    return any(stated.day != given.day and (stated.day - given.day) % 7 == 0 for stated, given in pairs)


def _shape(key: str) -> str:
    return _DIGITS.sub("0", _LETTERS.sub("a", key))


def _code_slip(claim: Value, source: Value) -> int:
    stated, given = claim.key, source.key
    if len(stated) > 100:
        return 0
    if stated.isdigit() and len(stated) >= 9:
        given = given[-len(stated) :]  # A phone number without its country code.
    if _is_transposition(stated, given) or _is_one_edit(stated, given):
        return 4 if len(given) >= 5 else len(given) - 1
    if len(stated) != len(given):
        return 0
    same_series = _LETTERS.findall(stated) == _LETTERS.findall(given) and _shape(stated) == _shape(given)
    return 3 if same_series and len(given) >= 5 and not given.isdigit() else 1


def _name_slip(claim: Value, source: Value) -> int:
    if claim.key in source.key or source.key in claim.key:
        return 0
    if abs(len(claim.key) - len(source.key)) > 6 or len(claim.key) > 200:
        return 0
    if claim.text.isupper():
        return _code_slip(claim, source) if source.text.isupper() and len(claim.key) == len(source.key) else 0
    stated, given = claim.text.lower().split(), source.text.lower().split()
    if len(stated) > 1 and (len(stated) != len(given) or set(stated).isdisjoint(given)):
        return 0
    alike = SequenceMatcher(None, claim.key, source.key).ratio() >= 0.85
    if is_address(claim):
        return (
            4 * (_is_one_edit(claim.key, source.key) or _is_transposition(claim.key, source.key))
            if "@" in claim.text
            else int(alike)
        )
    if len(stated) == 1:
        return int(alike)  # It may be a translation, as Lisboa is of Lisbon.
    differing = [(left, right) for left, right in zip(stated, given, strict=True) if left != right]
    return 0 if len(differing) != 1 else 3 if alike or differing[0][0][:2] == differing[0][1][:2] else 1


def is_next_or_previous(claim: Value, source: Value) -> bool:
    """A neighbour in a series of invoices, pages, versions or years."""
    stated, given = ([int(digits) for digits in _DIGIT_RUN.findall(value.text)] for value in (claim, source))
    changes = [(new, old) for new, old in zip(stated, given, strict=False) if new != old]
    return bool(changes) and abs(changes[0][0] - changes[0][1]) == 1 and not any(new for new, _ in changes[1:])


def has_same_digits(claim: Value, source: Value) -> bool:
    """Nobody chooses a figure that only reorders the digits of another."""
    stated, given = (sorted(value.key or re.sub("[^1-9]", "", value.text)) for value in (claim, source))
    return stated == given


def slip(claim: Value, source: Value) -> int:
    """From 0 to 4: how much the spelling alone looks like a copying mistake."""
    if claim.kind is NUMBER:
        found = _number_slip(claim, source)
        converted = _in_unit_of(claim, source) if claim.unit or claim.step < 1 else None
        return max(found, _number_slip(claim, converted)) if converted else found
    if claim.kind is DATE:
        return max(_day_slip(stated, given) for stated in claim.days for given in source.days)
    if claim.kind is TIME_OF_DAY:
        return max(_time_slip(claim, source, dial) for dial in (12, 24))
    return _code_slip(claim, source) if claim.kind is CODE else _name_slip(claim, source)


def comparable(claim: Value, source: Value) -> bool:
    """Whether one could stand in for the other, given that they are of one kind."""
    if source.kind is CODE and source.within.startswith('":', source.end):
        return False  # The name of a field, such as p95_ms.
    if claim.kind is NAME and is_address(claim) != is_address(source):
        return False
    if claim.kind is NAME and claim.key[:1] != source.key[:1] and all(map(opens_a_sentence, (claim, source))):
        return False  # "Call Noor" and "Enrol Noor" differ in their verb.
    if (source.unit and is_small_count(claim) and counted_noun(claim)) or is_month_for_percentage(claim, source):
        return False
    stated = unit_of(claim) if claim.kind is NUMBER else None
    return not stated or not (given := unit_of(source)) or stated.dimension == given.dimension


def same_unit(claim: Value, source: Value) -> bool:
    if claim.kind is not NUMBER or source.kind is not NUMBER:
        return False
    stated, given = unit_of(claim), unit_of(source)
    if not stated and not given:
        return claim.step == 1 and bool(counted_noun(claim)) and counted_noun(claim) == counted_noun(source)
    if stated and stated.dimension == PERCENT and not given:
        return source.amount < 1 or (source.amount <= 100 and is_called_a_rate(source))
    if stated and stated.dimension == MONEY and not given:
        return is_called_money(source)
    if given and given.dimension == MONEY and not stated:
        return is_called_money(claim)
    return stated == given


def same_field(claim: Value, source: Value) -> bool:
    return bool(field_of(claim)) and plain_field(field_of(claim)) == plain_field(field_of(source))


def as_fraction(claim: Value, source: Value) -> float:
    if in_cents(source) and not in_cents(claim):
        return claim.amount * 100
    is_percentage = claim.unit is not None and claim.unit.dimension == PERCENT and not source.unit
    return claim.amount / 100 if is_percentage and source.amount < 1 else claim.amount


def shared_label(claim: Value, source: Value) -> int:
    """From 0 to 3: how fully the words around the two values name the same thing."""
    if same_field(claim, source):
        return 3
    are_counts = is_small_count(claim) and is_small_count(source)
    if (
        claim.kind is NUMBER
        and not are_counts
        and not source.amount / _FAR <= as_fraction(claim, source) <= source.amount * _FAR
    ):
        # A tax of $300 is not a tax rate of 0.07 gone wrong.
        return int(not label_of(claim).isdisjoint(label_of(source))) * (1 + same_unit(claim, source))
    stated, given = label_of(claim), label_of(source)
    shared = stated & given
    names_a_field = (field_of(source) and shared == given) or (field_of(claim) and shared == stated)
    return 3 if shared and names_a_field else min(len(shared), 2)
