"""Finds the values in a text: amounts, dates, times and identifiers, each with its position and its meanings."""

import re
from collections.abc import Callable
from enum import StrEnum
from functools import lru_cache, wraps
from typing import Any, TypeVar

from msgspec import Struct

from attribution.analysis.text.dates import Day, dates_at, time_at
from attribution.analysis.text.units import MONEY, MULTIPLIERS, UNITS, Unit


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    TIME = "time"
    CODE = "code"  # An identifier: letters and digits, a version, a phone number, an address.
    NAME = "name"


# Python 3.11 is slow to find a member through its class.
NUMBER, DATE, TIME_OF_DAY, CODE, NAME = Kind


class Value(Struct, eq=False):
    kind: Kind
    within: str  # The whole text.
    start: int
    end: int
    amounts: tuple[float, ...] = ()  # Unsigned, likeliest first: 1.240 may be 1.24 or 1240. For a time, minutes.
    step: float = 1.0  # What the last written digit is worth.
    scale: float = 1.0  # The multiplier written after the digits. `amounts` and `step` include it.
    unit: Unit | None = None  # As written beside the digits.
    days: tuple[Day, ...] = ()
    key: str = ""  # A code or name without case and punctuation.
    notes: dict[object, Any] = {}

    @property
    def text(self) -> str:
        return self.within[self.start : self.end]

    @property
    def amount(self) -> float:
        return self.amounts[0]

    def before(self, reach: int) -> str:
        return self.within[self.start - reach if self.start > reach else 0 : self.start]

    def with_amount(self, amount: float) -> "Value":
        return Value(self.kind, self.within, self.start, self.end, (amount,), self.step, self.scale, self.unit)


T = TypeVar("T")


def remembered(read: Callable[[Value], T]) -> Callable[[Value], T]:
    """Caches a function's result on the value, since one value is compared with many."""

    @wraps(read)
    def recall(value: Value) -> T:
        notes: dict[object, T] = value.notes
        if read not in notes:
            notes[read] = read(value)
        return notes[read]

    return recall


_FULL_WIDTH = re.compile("[０-９Ａ-Ｚａ-ｚ％＄－\u00a0\u202f]|(?<=[０-９])[．，：／](?=[０-９])")
_DIGIT = re.compile("[0-9]")
_DIGITS_AS_ZERO, _ZERO = bytes.maketrans(b"123456789", b"0" * 9), ord("0")
_WORD_CHARACTERS = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_-")
_TOKEN = re.compile(r"[A-Za-z0-9]+(?:(?:[-_]+|(?<=\d)\.(?=\d))[A-Za-z0-9]+)*")
_IBAN = re.compile(r"[A-Z]{2}\d\d(?: [A-Z0-9]{4}){3,7}(?: \d{1,3})?(?!\w)")
_DIGIT_GROUPS = re.compile(
    r"\d+(?:-\d+){2,}(?![\w.]\d)|(?!\d{1,3}(?:\.\d{3})+(?!\.?\d))\d+(?:\.\d+){2,}|0\d{3,}(?![\w-])|\d{14,}"
    r"|(?<=\+)\d{1,3}(?:[ -]\(?\d{2,8}\)?){2,}|(?<=\()\d{3}\) ?\d{3}-\d{4}"
)
_NUMBER = re.compile(
    r"\d++(?:\.\d\d?)?+(?![.,'’ ]?\d|[eE])"  # The commonest form first, for speed.
    r"|(?P<english>[1-9]\d{0,2}(?:(?:,\d\d)*(?:[,'’]\d{3})+)(?:\.\d+)?(?!\d))"
    r"|(?P<continental>[1-9]\d{0,2}(?:(?:\.\d{3})+(?:,\d\d?)?(?!\d)"
    r"|(?: \d{3})+(?:,\d\d?(?!\d)|(?= ?(?:€|EUR|eur|k[gm]))"
    r"|(?<=000)(?!\d)))|\d+,\d+(?!\.?\d))"
    r"|\d+(?:\.\d+)?(?:[eE][-+]\d\d?(?!\d))?"
)
# Spares the commonest numbers the tests for a date, a time and a code.
_PLAINLY_AN_AMOUNT = re.compile(
    r"(?<=[$£])[1-9]|[1-9]\d{2,11}\.\d\d?(?![./-]?\d)|\d\d?\.\d+(?![./-]?\d|\.| ?[UuAaPp])|(?<=: )[1-9]\d{0,11}[,}]"
)
_PLAIN_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_SUFFIX = re.compile(r"[ -]?(°[CF]|[%‰℃℉]|[€$£¥₹](?!\d)|[A-Za-zµμÀ-ÿł]+|[一-鿿]{1,4})")
_CURRENCY_BEFORE = re.compile(r"(?:[$€£¥￥₹₩]|(?<![A-Za-z])[A-Z]{3}) ?$")
_AFTER_A_CURRENCY = re.compile(r"(?<=[$€£¥￥₹₩A-Z])|(?<=[$€£¥￥₹₩A-Z] )")  # A cheap test before `_CURRENCY_BEFORE`.
_ORDINAL_SUFFIXES = frozenset(("st", "nd", "rd", "th", "er", "x"))
_LIST_MARKER = re.compile(r"(?:^|\n)[ \t#*>(\[-]*$")
_AFTER_LIST_MARKER = re.compile(r"\d\d?(?:[.)\]]\**\s(?!\d)|、|\) )")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_MOST_DIGITS = 40


def squeeze(text: str) -> str:
    joined = text.replace(" ", "")
    return (joined if joined.isalnum() else _NOT_ALPHANUMERIC.sub("", joined)).casefold()


def phrase(text: str, start: int, end: int) -> Value:
    """Some words of a text, to be matched as a name is."""
    return Value(NAME, text, start, end, key=squeeze(text[start:end]))


def _narrow(match: re.Match[str]) -> str:
    return " " if match[0].isspace() else chr(ord(match[0]) - 0xFEE0)


def extract_values(text: str) -> list[Value]:
    """Every value written with digits, in order. Names and number words have modules of their own."""
    if not text.isascii():
        text = _FULL_WIDTH.sub(_narrow, text)  # One character for one, so positions hold.
    values: list[Value] = []
    position = 0
    # Finding one byte is many times faster than searching text for any of ten digits.
    zeroed = text.encode("ascii", "replace").translate(_DIGITS_AS_ZERO)
    while (at := zeroed.find(_ZERO, position)) >= 0:
        if (marker := _AFTER_LIST_MARKER.match(text, at)) and _opens_a_list_item(text, at):
            position = marker.end()
        else:
            values += _values_at(text, at, position)
            position = values[-1].end if values[-1].end > at else at + 1
    return values


def _opens_a_list_item(text: str, at: int) -> bool:
    return bool(_LIST_MARKER.search(text, at - 12, at)) and not dates_at(text, at)


def _values_at(text: str, at: int, floor: int) -> list[Value]:
    start = at
    while start > floor and text[start - 1] in _WORD_CHARACTERS:
        start -= 1
    prefix = text[start:at].lstrip("-_") if start < at else ""
    if prefix and not _is_connective(prefix, follows_value=start == floor > 0):
        return [_code(text, at - len(prefix))]
    if _PLAINLY_AN_AMOUNT.match(text, at):
        return [_number(text, at, floor)]
    if dates := dates_at(text, at):
        return [Value(DATE, text, max(found.start, floor), found.end, days=found.days) for found in dates]
    if clock := time_at(text, at):
        return [Value(TIME_OF_DAY, text, at, clock[0], amounts=clock[1])]
    if groups := _DIGIT_GROUPS.match(text, at):
        end = max(groups.end(), _code(text, at).end)
        return [Value(CODE, text, at, end, key=squeeze(text[at:end]))]
    return [_number(text, at, floor)]


def _is_connective(prefix: str, *, follows_value: bool) -> bool:
    """The T of a timestamp, the x of 3x4 and the currency of EUR120 are not the start of an identifier."""
    if prefix == "x" or (follows_value and prefix in ("T", "h")):
        return True
    return len(prefix) == 3 and (unit := UNITS.get(prefix.lower())) is not None and unit.dimension == MONEY


def _code(text: str, start: int) -> Value:
    token = _IBAN.match(text, start) or _TOKEN.match(text, start)
    assert token is not None  # `start` is a letter or a digit.
    end = token.end()
    return Value(CODE, text, start, end, key=squeeze(text[start:end]))


def _in_a_row_of_cells(text: str, start: int, end: int) -> bool:
    """In [120,340] and in a CSV line, commas separate numbers."""
    before, after = text[start - 1 : start], text[end : end + 2]
    return before in (",", "[") or (len(after) == 2 and after[0] == "," and after[1].isalnum() and after.isascii())


@lru_cache(maxsize=4096)
def _read_digits(written: str, style: str | None) -> tuple[tuple[float, ...], float]:
    """What the digits may mean, and what the last is worth."""
    if style == "english":
        is_open = written.count(",") == 1 and written[-4] == "," and "." not in written and written[-2:] != "00"
        written = written.replace(",", "").replace("'", "").replace("’", "")
        if is_open:
            return (float(written), float(written) / 1000), 1.0
    elif style == "continental":
        if written.count(".") == 1 and "," not in written:
            return (float(written), float(written.replace(".", ""))), 0.001
        written = written.replace(".", "").replace(" ", "").replace(",", ".")
    return (float(written),), 10.0 ** -len(written.partition(".")[2])


def _suffix(text: str, at: int) -> tuple[str, int]:
    """The word after a number, and where it ends. Chinese has no spaces, so its longest known word is taken."""
    match = _SUFFIX.match(text, at)
    if not match:
        return "", at
    if match[1] < "一":
        return match[1], match.end()
    starts = [match[1][:size] for size in (4, 3, 2, 1)]
    word = next((start for start in starts if start in UNITS or start in MULTIPLIERS), match[1])
    return word, match.start(1) + len(word)


def _number(text: str, at: int, floor: int) -> Value:
    match = _NUMBER.match(text, at)
    assert match is not None  # `at` is a digit.
    if match.lastgroup and "," in match[0] and _in_a_row_of_cells(text, at, match.end()):
        match = _PLAIN_NUMBER.match(text, at) or match
    digits_end = match.end()
    amounts, step = _read_digits(match[0][:_MOST_DIGITS], match.lastgroup)
    value = Value(NUMBER, text, at, digits_end, amounts, step)
    sign = _AFTER_A_CURRENCY.match(text, at) and _CURRENCY_BEFORE.search(text, max(at - 4, floor), at)
    if sign and (unit := UNITS.get(sign[0].strip().lower())):
        value.start, value.unit = sign.start(), unit
    word, end = _suffix(text, digits_end)
    if word and text[digits_end] != " " and not value.unit and _is_code_ending(text, digits_end, word, end):
        return _code(text, at)
    if scale := MULTIPLIERS.get(word.upper() if value.unit and word in ("m", "b") else word):
        value.amounts, value.step = tuple(amount * scale for amount in amounts), step * scale
        value.scale, value.end = scale, end
        word, end = _suffix(text, end + (word in ("Mio", "Mrd", "Tsd") and text[end : end + 1] == "."))
    unit = UNITS.get(word.lower())
    if unit and (not value.unit or unit == value.unit):
        value.unit, value.end = unit, end
    if value.unit and value.unit.dimension == MONEY and len(amounts) == 2 and step < 1 and not scale:
        value.amounts, value.step = amounts[::-1], 1.0  # Money never has three decimals, so 1.240 € is 1,240.
    return value


def _is_code_ending(text: str, digits_end: int, word: str, end: int) -> bool:
    """True for 14C, 9f3a71 and 2024-AB17; false for 5kg, 3rd, 7-day and 2h15."""
    if not word.isascii() or not word.isalpha():
        return False
    if text.startswith("0x", digits_end - 1) and not text[digits_end - 2 : digits_end - 1].isdigit():
        return True  # Hexadecimal.
    followed_by_digit = _DIGIT.match(text, end + (text[end : end + 1] == "-")) is not None
    if word.lower() in UNITS or word in MULTIPLIERS or word in _ORDINAL_SUFFIXES:
        return followed_by_digit and word not in ("h", "x")
    if word in ("p", "c", "ct") and not followed_by_digit:
        return False  # Small change.
    return text[digits_end] != "-" or followed_by_digit or word.isupper()
