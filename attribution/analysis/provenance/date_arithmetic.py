from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import combinations

from dateutil.relativedelta import relativedelta

from attribution.analysis.provenance.arithmetic import Derivation
from attribution.analysis.text.context import unit_of
from attribution.analysis.text.cues import mentions_a_time_zone
from attribution.analysis.text.dates import WEEKDAYS, Day
from attribution.analysis.text.matching import same_day, tolerance
from attribution.analysis.text.units import TIME, UNITS, convert
from attribution.analysis.text.values import DATE, NUMBER, TIME_OF_DAY, Value
from attribution.analysis.text.words import words

_MOST_OPERANDS = 12
_SAME_TOPIC = 200  # Characters.
_MINUTES_A_DAY = 1440
_LONGEST_OFFSET_DAYS = 40_000
_LONGEST_WORKING_DAYS = 90


def derive_from_calendar(claim: Value, values: list[Value], now_ns: int, chance: float) -> Derivation | None:
    """`chance` is the caller's estimate of a coincidence among these values."""
    derivation = _derive(claim, values, now_ns)
    if derivation:
        derivation.chance = max(derivation.chance, chance)
    return derivation


def _derive(claim: Value, values: list[Value], now_ns: int) -> Derivation | None:
    today = datetime.fromtimestamp(now_ns // 10**9 % 2**33, UTC).date()
    moments = [value for value in values if value.kind is DATE][:_MOST_OPERANDS]
    clocks = [value for value in values if value.kind is TIME_OF_DAY][:_MOST_OPERANDS]
    days = [(day, (value,)) for value in moments for day in _dates(value, today)]
    days_and_today: list[tuple[date, tuple[Value, ...]]] = [*days, (today, ())]
    if claim.kind is NUMBER:
        return _interval(claim, days_and_today, clocks)
    spans = [value for value in values if value.kind is NUMBER and _seconds(value)][:_MOST_OPERANDS]
    if claim.kind is TIME_OF_DAY:
        return _shifted_time(claim, clocks, spans)
    for moment in moments:
        bounds = [bound for day in moment.days for bound in _month_bounds(day, today)]
        if _is_any_of(claim, bounds):
            return Derivation((moment,), f"the month of {moment.text}", 0.1)
        if weekday := _named_weekday(claim, moment, today):
            return Derivation((moment,), f"the {weekday.title()} near {moment.text}", 0.1)
    for day, operands in days_and_today:
        base = operands[0].text if operands else "the day of the run"
        if not operands and _is_any_of(claim, [day + timedelta(days) for days in (-1, 0, 1)]):
            return Derivation((), base)
        for span in spans:
            if _is_any_of(claim, list(_shifted(day, span))):
                return Derivation((*operands, span), f"{span.text} from {base}")
    return None


def _named_weekday(claim: Value, moment: Value, today: date) -> str:
    """In "on Friday 9 April, and back on Sunday", the weekday is all that gives the second date."""
    for stated in _dates(claim, today):
        if any(0 < abs((stated - given).days) < 7 for given in _dates(moment, stated)):
            near = words(moment.before(_SAME_TOPIC) + moment.within[moment.end : moment.end + _SAME_TOPIC])
            return next((word for word in near if WEEKDAYS.get(word) == stated.weekday()), "")
    return ""


def _dates(value: Value, today: date) -> Iterator[date]:
    for day in value.days:
        if day.day:
            yield date(day.year or today.year, day.month, 1) + timedelta(day.day - 1)


def _month_bounds(day: Day, today: date) -> list[date]:
    first = date(day.year or today.year, day.month, 1)
    return [first, first + relativedelta(day=31), first + relativedelta(months=1)]


def _is_any_of(claim: Value, dates: list[date]) -> bool:
    return any(same_day(day, Day(other.year, other.month, other.day)) for day in claim.days for other in dates)


def _seconds(value: Value) -> float:
    unit = unit_of(value)
    return value.amount * unit.factor if unit and unit.dimension == TIME else 0


def _shifted(day: date, span: Value) -> Iterator[date]:
    unit, days = unit_of(span), round(_seconds(span) / 86400)
    if not unit or not 0 < days < _LONGEST_OFFSET_DAYS:
        return
    for sign in (1, -1):
        if unit.name in ("month", "year"):
            shifted = day + relativedelta(months=sign * round(span.amount * (12 if unit.name == "year" else 1)))
        else:
            shifted = day + timedelta(sign * days)
        yield shifted
        yield shifted - timedelta(sign)  # Counted inclusively.
    if unit.name == "day" and days <= _LONGEST_WORKING_DAYS:
        following = (day + timedelta(offset) for offset in range(1, 2 * days + 3))
        yield [other for other in following if other.weekday() < 5][days - 1]


def _shifted_time(claim: Value, clocks: list[Value], spans: list[Value]) -> Derivation | None:
    for clock in clocks:
        gaps = {abs(stated - given) for stated in claim.amounts for given in clock.amounts}
        gaps |= {_MINUTES_A_DAY - gap for gap in gaps}
        if any(gap % 30 == 0 for gap in gaps) and (mentions_a_time_zone(clock) or mentions_a_time_zone(claim)):
            return Derivation((clock,), f"{clock.text} in another time zone")
        for parts in [*combinations(spans, 1), *combinations(spans, 2)]:
            if sum(map(_seconds, parts)) / 60 in gaps:
                return Derivation((clock, *parts), f"{' '.join(part.text for part in parts)} from {clock.text}")
    return None


def _interval(claim: Value, days: list[tuple[date, tuple[Value, ...]]], clocks: list[Value]) -> Derivation | None:
    unit = unit_of(claim) or UNITS["days"]
    if unit.dimension != TIME:
        return None
    gaps = [(abs((a - b).days) * 86400.0, first + second) for (a, first), (b, second) in combinations(days, 2)]
    gaps += [(abs(a.amount - b.amount) * 60, (a, b)) for a, b in combinations(clocks, 2)]
    for seconds, operands in gaps:
        length = convert(seconds, UNITS["s"], unit) or 0
        # Ages are rounded down, and days may be counted inclusively.
        if length and (
            abs(length - claim.amount) <= tolerance(claim) or claim.amount == int(length) + (unit.name == "day")
        ):
            ends = [*(operand.text for operand in operands), "the day of the run"]
            return Derivation(operands, f"the time between {ends[0]} and {ends[1]}", 0.1)
    return None
