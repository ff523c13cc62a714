import re
from datetime import UTC, datetime, timedelta

from dateutil import parser, tz

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Nanoseconds since the epoch fit 63 bits until 2262.
_LATEST = datetime(2262, 1, 1, tzinfo=UTC)
# 202603311402 is a date and a time. As milliseconds it would lie in 1976.
_EPOCH_NUMBER = re.compile(r"(?!20\d{10}$)\d{9,13}(\.\d+)?|\d{15,19}|\d(\.\d+)?e\+?\d\d", re.IGNORECASE)
# How a spreadsheet saves a long number, as in 1.77497E+12. With ten digits, a time is still right to the second.
ROUNDED = re.compile(r"\d([.,]\d{1,8})?E\+\d{2,3}")
LOST_DIGITS = "has lost its digits in a spreadsheet; use the original file, or open it as text"
_YEAR_FIRST = re.compile(r"\d{4}")
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")
# "UTC+2" means two hours ahead to a person, and two behind to POSIX and dateutil.
_NAMED_OFFSET = re.compile(r"(?:UTC|GMT) *(?=[+-]\d)")
# Both parsers would take the minutes of 14.02 for a fraction, and those of 14-02-05 for an offset.
_CLOCK_WITHOUT_COLONS = re.compile(r"(?<=\d{4}-\d\d-\d\d[T _])\d\d(?:-\d\d-\d\d|(?:\.\d\d){1,2})(?![\d:])")
TIME_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def to_ns(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1) * 1000


def from_ns(time_ns: int) -> datetime:
    return EPOCH + timedelta(microseconds=time_ns // 1000)


def timestamp(time_ns: int) -> str:
    """RFC 3339, in UTC."""
    return from_ns(time_ns).isoformat().replace("+00:00", "Z")


def read_time(text: str) -> datetime:
    """Reads a date, or a count of seconds, ms, µs or ns since 1970. No zone means UTC.

    The ValueError that it raises completes a sentence that starts with the text.
    """
    if ROUNDED.fullmatch(text):
        raise ValueError(LOST_DIGITS)
    try:
        moment = _from_number(text) if _EPOCH_NUMBER.fullmatch(text) else _from_date(text)
    except (OverflowError, parser.ParserError):
        raise ValueError("is not a date and time such as 2026-03-31T14:02:00Z") from None
    if not EPOCH <= moment < _LATEST:
        raise ValueError("is not between 1970 and 2262")
    return moment


def _from_number(text: str) -> datetime:
    number = int(text) if text.isdecimal() else float(text)
    for below, microseconds in ((1e11, 10**6), (1e14, 10**3), (1e17, 1)):
        if number < below:
            return EPOCH + timedelta(microseconds=number * microseconds)
    return from_ns(int(number))


def _from_date(text: str) -> datetime:
    text = _CLOCK_WITHOUT_COLONS.sub(lambda clock: re.sub("[.-]", ":", clock[0]), text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _from_spelled_date(_NAMED_OFFSET.sub("", text))
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _from_spelled_date(text: str) -> datetime:
    def parse(day_first: bool, default: datetime = EPOCH) -> datetime:
        return parser.parse(text, default=default.replace(tzinfo=None), dayfirst=day_first, tzinfos=_zone)

    day_first = bool(_DOTTED_DATE.match(text))
    moment = parse(day_first)
    if moment != parse(day_first, datetime(1972, 3, 3, tzinfo=UTC)):
        raise ValueError("lacks a year, a month or a day")
    if not _YEAR_FIRST.match(text) and moment != parse(day_first=True):
        raise ValueError("could be day/month or month/day; write it year first, as in 2026-03-31")
    if str(moment.year) not in text and moment.year > datetime.now(UTC).year:
        raise ValueError(f"would lie in {moment.year}; write the year in full, as in 2026-03-31")
    return moment


def _zone(name: str | None, offset_seconds: int | None) -> tz.tzoffset | None:
    if name and offset_seconds is None:
        raise ValueError(f"names the zone {name}, which can mean several offsets; write one such as +02:00")
    return None if offset_seconds is None else tz.tzoffset(None, offset_seconds)


def duration_text(seconds: float) -> str:
    """As people read it: 4.2 ms, 12.5 s, 1 d 2 h."""
    if seconds < 0:
        return f"-{duration_text(-seconds)}"
    if seconds < 0.9995:
        return f"{seconds * 1000:.{1 if 0 < seconds < 0.01 else 0}f} ms"
    if seconds < 59.95:
        return f"{seconds:.3g} s"
    whole = round(seconds)
    index = next(index for index, (_, size) in enumerate(TIME_UNITS) if whole >= size)
    (unit, size), (small_unit, small_size) = TIME_UNITS[index : index + 2]
    rest = whole % size // small_size
    return f"{whole // size} {unit}" + (f" {rest} {small_unit}" if rest else "")
