"""Whether two values say the same thing, however each is spelt."""

import re
from collections.abc import Collection, Hashable, Sequence
from datetime import UTC, datetime
from itertools import product, starmap

from attribution.analysis.text.context import field_of, is_negative, plain_field, unit_of
from attribution.analysis.text.cues import is_approximate, is_called_a_rate
from attribution.analysis.text.dates import Day
from attribution.analysis.text.units import MONEY, PERCENT, TIME, UNITS, Unit, convert
from attribution.analysis.text.values import DATE, NAME, NUMBER, TIME_OF_DAY, Value, remembered

_EPSILON = 1e-13
# How far, as a fraction, a round figure may be from its source: "2,500" for 2,495, and "about 700" for 749.
_ROUND_FIGURE, _APPROXIMATE_FIGURE = 0.025, 0.12
_FIELD_SCALES = {"cents": 0.01, "minor": 0.01, "pence": 0.01, "k": 1e3, "thousands": 1e3, "m": 1e6, "millions": 1e6}
_SMALL_CHANGE = re.compile(r" ?(?:¢|(?:cents?|ct|centimes|céntimos|pence|p)\b)", re.IGNORECASE)
# What a tool that names no unit may have meant.
_OTHER_SYSTEM = {"lb": "kg", "kg": "lb", "mi": "km", "km": "mi", "ft": "m", "°f": "°c", "°c": "°f"}
_WORD_AND_NUMBER = re.compile(r"[a-z]+(\d{4,})")
_SHORTEST_PART = 3
CURRENCY_SIGNS = "$€£"


@remembered
def tolerance(claim: Value) -> float:
    """How far a number may be from the one that it rounds."""
    amount = claim.amount
    plain = claim.step / 2 + amount * _EPSILON
    if claim.step < 1 and claim.scale == 1:
        return plain
    place = claim.step
    while amount and place * 10 <= amount and round(amount / place) % 10 == 0:
        place *= 10
    if is_approximate(claim):
        return max(plain, min(place, amount * _APPROXIMATE_FIGURE))
    return max(plain, min(place / 2, amount * _ROUND_FIGURE))


@remembered
def _field_scales(value: Value) -> list[float]:
    if _SMALL_CHANGE.match(value.within, value.end):
        return [0.01]
    field = field_of(value)
    return [_FIELD_SCALES[word] for word in plain_field(field).split() if word in _FIELD_SCALES] if field else []


def in_cents(value: Value) -> bool:
    return 0.01 in _field_scales(value)


def same_value(claim: Value, source: Value) -> bool:
    """True when `claim` repeats `source`, perhaps rounded, shortened, converted or in another language's spelling."""
    if claim.kind is NUMBER and source.kind is NUMBER:
        return _same_number(claim, source)
    if claim.kind is NAME or source.kind is NAME:
        return claim.key == source.key
    if claim.kind is DATE:
        days = source.days or _days_in_digits(source)
        return bool(days) and (claim.days == days or any(starmap(same_day, product(claim.days, days))))
    if claim.kind is TIME_OF_DAY:
        return source.kind is TIME_OF_DAY and not set(claim.amounts).isdisjoint(source.amounts)
    if source.kind is DATE:
        return _is_whole(claim) and any(claim.amount in (day.year, _compact(day)) for day in source.days)
    return _same_identifier(claim, source)


def same_day(claim: Day, source: Day) -> bool:
    return (
        claim.month == source.month
        and claim.day in (0, source.day)
        and (claim.year == source.year or not claim.year or not source.year)
    )


def _compact(day: Day) -> int:
    return day.year * 10000 + day.month * 100 + day.day


def _days_in_digits(source: Value) -> list[Day]:
    """20270514, or Unix time in seconds or milliseconds."""
    if not _is_whole(source):
        return []
    number = int(source.amount)
    if 19000101 <= number <= 21001231:
        return [Day(number // 10000, number // 100 % 100, number % 100)]
    seconds = number // 1000 if number > 10**12 else number
    if not 10**9 < seconds < 4 * 10**9:
        return []
    return [Day(*datetime.fromtimestamp(seconds + hours * 3600, UTC).timetuple()[:3]) for hours in (-12, 0, 12)]


def _is_whole(value: Value) -> bool:
    return value.kind is NUMBER and value.step == 1 and value.unit is None


@remembered
def identifier_key(value: Value) -> str:
    return f"{value.amount:.0f}" if _is_whole(value) else value.key


def _same_identifier(claim: Value, source: Value) -> bool:
    """Whole, or shortened as people do: order 1042 for A-1042, a card's last digits, a commit's first."""
    stated, given = identifier_key(claim), identifier_key(source)
    if not stated or not given or stated == given:
        return bool(stated) and stated == given
    if claim.kind is NUMBER:
        return len(stated) >= _SHORTEST_PART and stated in given
    if source.kind is NUMBER:
        return len(given) >= _SHORTEST_PART and given == "".join(filter(str.isdigit, stated))
    if (worded := _WORD_AND_NUMBER.fullmatch(stated)) and given.isdigit() and given.endswith(worded[1]):
        return True
    return len(stated) >= 4 and (given.endswith(stated) or (stated in given and len(given) - len(stated) > 1))


def _same_number(claim: Value, source: Value) -> bool:
    if claim.amounts == source.amounts and claim.unit is source.unit and claim.unit:
        return True
    stated_unit = unit_of(claim)
    given_unit = unit_of(source) if stated_unit else None
    if stated_unit and given_unit and stated_unit != given_unit and stated_unit.dimension == given_unit.dimension:
        return _converts(claim, stated_unit, source, given_unit)
    if is_month_for_percentage(claim, source):
        return False
    stated, other_reading = claim.amounts[0], claim.amounts[-1]
    if stated in source.amounts or other_reading in source.amounts:
        return True
    if stated_unit and given_unit and stated_unit.dimension != given_unit.dimension:
        return False
    slack = tolerance(claim)
    for given in _in_terms_of(claim, stated_unit, source):
        if abs(stated - given) <= slack or (
            0 < given - stated < claim.step and given - stated < given / 100
        ):  # Rounded, or cut short.
            return True
        # Read as 1.900, "1,900" may be a rounding of 1.9004, but not of 2.
        if other_reading != stated and abs(other_reading - given) * stated <= claim.step / 2 * other_reading:
            return True
    return False


def is_month_for_percentage(claim: Value, source: Value) -> bool:
    """12% has nothing to do with "12 months" or `"month": 12`."""
    if claim.unit is None or claim.unit.dimension != PERCENT:
        return False
    unit = unit_of(source) or UNITS.get(plain_field(field_of(source)))
    return unit is not None and unit.dimension == TIME


def _in_terms_of(claim: Value, unit: Unit | None, source: Value) -> list[float]:
    amounts = list(source.amounts)
    if claim.unit and source.unit and claim.scale == source.scale:
        return amounts
    if unit and unit.dimension == PERCENT and not source.unit:
        amounts += [amount / unit.factor for amount in source.amounts]
    if not unit and (given := unit_of(source)) and given.dimension == PERCENT:
        amounts += [amount * given.factor for amount in source.amounts]
    if not unit and source.amount < 1 and is_called_a_rate(claim):
        amounts.append(source.amount * 100)
    if unit and unit.name in _OTHER_SYSTEM and not unit_of(source):
        amounts.append(convert(source.amount, UNITS[_OTHER_SYSTEM[unit.name]], unit) or 0)
    if claim.scale != 1 and source.scale == 1:
        amounts += [source.amount * claim.scale, source.amount * 1e3, source.amount * 1e6]
    if source.scale != 1 and claim.scale == 1 and field_of(claim):
        amounts.append(source.amount / source.scale)
    for scale in _field_scales(source):
        amounts.append(source.amount * scale)
    for scale in _field_scales(claim):
        amounts.append(source.amount / scale)
    return amounts


def _converts(claim: Value, stated_unit: Unit, source: Value, given_unit: Unit) -> bool:
    if stated_unit.dimension == MONEY:
        return False
    # Months, gigabytes and tons each come in more than one size.
    loose = {"month": 0.02, "year": 0.02, "kb": 0.025, "mb": 0.05, "gb": 0.075, "tb": 0.1}
    slack = max(tolerance(claim), claim.amount * max(loose.get(stated_unit.name, 0), loose.get(given_unit.name, 0)))
    converted = (
        convert(-amount if is_negative(source) else amount, given_unit, stated_unit) for amount in source.amounts
    )
    return any(
        given is not None and abs(abs(given) - amount) <= max(slack, amount / 500)
        for given in converted
        for amount in claim.amounts
    )


def keys_of(value: Value) -> Sequence[Hashable]:
    """Index keys that every exact copy of the value shares, in any spelling."""
    return value.amounts or [(day.month, day.day) for day in value.days] or (value.key,)


def plain_spellings(value: Value) -> Collection[str]:
    """The value as written, then as a tool would return it. A text that holds any of these holds the value."""
    written = value.text.lstrip(CURRENCY_SIGNS)
    if value.kind is NUMBER and value.unit and written != value.text and value.scale == 1:
        return dict.fromkeys((written, repr(value.amount), f"{value.amount:.15g}"))
    if value.kind is DATE and len(value.days) == 1 and all(value.days[0]):
        return dict.fromkeys((written, "{}-{:02}-{:02}".format(*value.days[0])))
    return (written,)
