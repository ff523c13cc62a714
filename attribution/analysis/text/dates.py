"""Dates and times of day, as each language that is read spells them."""

import re
from functools import lru_cache
from typing import NamedTuple

from attribution.analysis.text.lexicon import EVERY_LANGUAGE


class Day(NamedTuple):
    """A part that was not written is 0."""

    year: int
    month: int
    day: int


class Found(NamedTuple):
    start: int
    end: int
    days: tuple[Day, ...]  # Two readings if the order of day and month is ambiguous.


MONTHS, WEEKDAYS = EVERY_LANGUAGE.numbered("months", 1), EVERY_LANGUAGE.numbered("weekdays")

_ORDINAL = r"(?:st|nd|rd|th|er|º)?"
_UNTIL = r"(?:\s?[-–—]\s?| (?:to|and|bis|und|au|et|al|y) )"
_NOT_A_NUMBER = r"(?![\d%]|[.,:]\d)"
_YEAR = r"((?:19|20)\d\d)"
_NUMERIC = re.compile(r"\d{1,4}(?:[-/.]\d|\s?[年月])")
_YEAR_FIRST = re.compile(rf"{_YEAR}(?:([-/.])(\d\d?)\2(\d\d?)(?!\d)|\s?年\s?(\d\d?)\s?月(?:\s?(\d\d?)\s?[日号]?)?)")
_YEAR_MONTH = re.compile(rf"{_YEAR}-(0[1-9]|1[0-2])(?![-\w])")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2((?:19|20)\d\d|\d\d(?![-/]))(?!\d|\.\d)")
_CHINESE = re.compile(r"(\d\d?)\s?月\s?(\d\d?)\s?[日号]?")
_DOTTED = re.compile(r"([0-3]\d)\.([01]\d)\.(?= [a-zäöü(–-]|[,)])")
_DAY_FIRST = re.compile(
    rf"(\d\d?){_ORDINAL}\.?(?:{_UNTIL}(\d\d?){_ORDINAL}\.?)?[ -]?(?:of |de )?([^\W\d_]{{3,10}})"
    rf"(?:\.?,?[ -]?(?:del? )?{_YEAR}{_NOT_A_NUMBER})?"
)
_MONTH_BEFORE = re.compile(r"(?<![^\W\d_])([^\W\d_]{3,10})\.? (?:de )?$")
_AFTER_MONTH = re.compile(
    rf"{_YEAR}{_NOT_A_NUMBER}|(\d\d?){_ORDINAL}{_NOT_A_NUMBER}(?:{_UNTIL}(\d\d?){_ORDINAL}{_NOT_A_NUMBER})?"
    rf"(?:,? {_YEAR}{_NOT_A_NUMBER})?"
)
_CLOCK = re.compile(
    r"(\d\d?)(?::(\d\d)(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d(?<=:\d\d:\d\d.\d\d:\d\d))?"
    r"|h(\d\d)|(?:\.(\d\d))?(?= ?(?:Uhr|[ap]\.?m\b))"
    r"|[点时](?:(\d\d?)分?|(半))?)(?!\d)(?: ?([ap])\.?m\b| Uhr)?",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def _days(*candidates: tuple[str | int | None, str | int | None, str | int | None]) -> tuple[Day, ...]:
    days = (Day(int(year or 0), int(month or 0), int(day or 0)) for year, month, day in candidates)
    return tuple(dict.fromkeys(day for day in days if 1 <= day.month <= 12 and day.day <= 31))


def _numeric_date(text: str, at: int) -> Found | None:
    if match := _YEAR_FIRST.match(text, at):
        days = _days((match[1], match[3] or match[5], match[4] or match[6]))
    elif match := _YEAR_LAST.match(text, at):
        first, separator, second, year = match.groups()
        if len(year) == 2 and separator != "/" and len(first + second) < 4:
            return None  # A version, such as 3.11.14.
        year = year if len(year) == 4 else f"20{year}"
        days = _days((year, second, first)) if separator == "." else _days((year, first, second), (year, second, first))
    elif match := _YEAR_MONTH.match(text, at):
        days = _days((match[1], match[2], 0))
    elif match := _CHINESE.match(text, at):
        days = _days((0, match[1], match[2]))
    elif match := _DOTTED.match(text, at):
        days = _days((0, match[2], match[1]))
    else:
        return None
    return Found(at, match.end(), days) if days else None


def _month(word: str) -> int | None:
    return None if word == "may" else MONTHS.get(word.lower())


def _with_range(start: int, match: re.Match[str], group: int, month: int, year: str | None) -> list[Found]:
    """One date, or both ends of "14-18 May"."""
    first, last = _days((year, month, match[group])), _days((year, month, match[group + 1]))
    if not first:
        return []
    if match[group + 1] and last:
        return [Found(start, match.end(group), first), Found(match.start(group + 1), match.end(), last)]
    return [Found(start, match.end(), first)]


def dates_at(text: str, at: int) -> list[Found]:
    """The date, or range of dates, whose first digit is at `at`."""
    if _NUMERIC.match(text, at) and (found := _numeric_date(text, at)):
        return [found]
    if (match := _DAY_FIRST.match(text, at)) and (month := _month(match[3])):
        return _with_range(at, match, 1, month, match[4])
    if (
        (match := _AFTER_MONTH.match(text, at))
        and (before := _MONTH_BEFORE.search(text, at - 15, at))
        and (month := _month(before[1]))
    ):
        if match[1]:
            return [Found(before.start(), match.end(), _days((match[1], month, 0)))]
        return _with_range(before.start(), match, 2, month, match[4])
    return []


def time_at(text: str, at: int) -> tuple[int, tuple[int, ...]] | None:
    """Where the time of day at `at` ends, and the minutes after midnight that it may mean."""
    match = _CLOCK.match(text, at)
    if not match:
        return None
    hour, minute = int(match[1]), 30 if match[6] else int(match[2] or match[3] or match[4] or match[5] or 0)
    if hour > 24 or minute > 59:
        return None
    if match[7]:
        hours = [hour % 12 + (12 if match[7].lower() == "p" else 0)]
    else:
        hours = [hour, hour + 12] if hour < 12 and len(match[1]) == 1 else [hour]
    return match.end(), tuple(hour * 60 + minute for hour in hours)
