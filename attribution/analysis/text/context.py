"""Reads the words around a value: its field, its label, its unit and its sentence."""

import re
from functools import lru_cache

from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.stems import FILLER, stems
from attribution.analysis.text.units import MONEY, PERCENT, UNITS, Unit
from attribution.analysis.text.values import NUMBER, Value, remembered
from attribution.analysis.text.words import words

_OPENING = r"""\s?\[?\\*["']?-?$"""
_MAY_FOLLOW_A_KEY = re.compile(r"""(?<=[:="'\[])|(?<=[:="'\[ -][ -])""")
_QUOTED_KEY = re.compile(rf"""(?s:.*)["']([^"'\\\n]{{1,40}}+)\\*["']\s?:{_OPENING}""")  # Sought from the end.
_BARE_KEY = re.compile(rf"\b([a-z]\w{{0,39}})={_OPENING}")
_SENTENCE_END = re.compile(r"[.!?;]\s|[\n。；！？]")
_EARLIER_SENTENCES = re.compile(f".*(?:{_SENTENCE_END.pattern})", re.DOTALL)
_EARLIER_CLAUSES = re.compile(r".*(?:[.,!?;]\s|[\n。；！？，\d])", re.DOTALL)
_AFTER = re.compile(r"[ *-]{0,3}(?:[^\W\d]+ ?){0,2}")
_DIGIT_GROUPS = re.compile(r"\d{2,}(?: \d{2,})+")
_NOUN = re.compile(r"[ -][A-Za-zÀ-ÿ]{3,30}|[一-鿿]")
_TYPE_WORDS = frozenset(("date", "time", "value", "amount", "number", "rate", "count", "code", "name"))
# In `min_price`, `day_rate` and `revenue_last_year`, these are not the unit.
_PERIODS = frozenset(("min", "hour", "day", "night", "week", "month", "year", "second"))
_WITHIN_A_FIELD = frozenset(("ms", "pct", "kg", "km", "kwh", "usd", "eur", "gbp", "gb", "mb"))
_SMALL_COUNT = 12
_LABEL_WORDS = 4
_TABLE_REACH = 4000


@remembered
def field_of(value: Value) -> str:
    """The key of a value in JSON, in a Python repr or in key=value text."""
    if not _MAY_FOLLOW_A_KEY.match(value.within, value.start):
        return ""
    around = value.within, value.start - 50, value.start
    match = _QUOTED_KEY.match(*around) or ("=" in value.before(8) and _BARE_KEY.search(*around))
    return match[1] if match else ""


@lru_cache(maxsize=1024)
def plain_field(field: str) -> str:
    """Equal for `unitPrice` and `unit_price`."""
    return " ".join(words(field))


@remembered
def unit_of(value: Value) -> Unit | None:
    """The unit beside the digits, or else in the field's name, as in `weight_kg`."""
    if value.unit:
        return value.unit
    return _unit_in(field) if (field := field_of(value)) else None


@lru_cache(maxsize=1024)
def _unit_in(field: str) -> Unit | None:
    parts = words(field)
    if EVERY_LANGUAGE["price_field"](plain_field(field)):  # `price_kg` is the price of a kilogram.
        parts = [word for word in parts if word not in UNITS or UNITS[word].dimension in (MONEY, PERCENT)]
    if parts[-1:] in (["c"], ["f"]) and len(parts) > 1:
        return UNITS[f"°{parts[-1]}"]
    if "per" in parts and parts[-1] not in ("usd", "eur", "gbp"):
        parts = parts[: parts.index("per")]
    inner = [word for word in parts if word in _WITHIN_A_FIELD]
    # In `avg_eur_mwh` the currency is the unit.
    parts = [word for word in inner if UNITS[word].dimension == MONEY] + parts[-1:] + parts[:1] + inner
    return next((UNITS[word] for word in parts if word in UNITS and word not in _PERIODS), None)


def is_bare_number(value: Value) -> bool:
    return not value.unit and value.kind is NUMBER and not field_of(value)


def is_small_count(value: Value) -> bool:
    return value.kind is NUMBER and not value.unit and value.step == 1 and value.amount <= _SMALL_COUNT


def _before(value: Value, reach: int, earlier: re.Pattern[str]) -> str:
    skipped = earlier.match(value.within, value.start - reach, value.start)
    return value.within[skipped.end() : value.start] if skipped else value.before(reach)


def clause_before(value: Value, reach: int) -> str:
    return _before(value, reach, _EARLIER_CLAUSES)


def sentence_before(value: Value, reach: int) -> str:
    return _before(value, reach, _EARLIER_SENTENCES)


def table_headings(value: Value) -> str:
    """The first cell of the value's row and the head of its column, in a Markdown table."""
    if not value.before(200).rpartition("\n")[2].lstrip().startswith("|"):
        return ""
    lines = value.before(_TABLE_REACH).split("\n")
    cells = lines[-1].split("|")
    top = len(lines) - 1
    while top > 0 and lines[top - 1].lstrip().startswith("|"):
        top -= 1
    heads = lines[top].split("|")
    return " ".join([cells[1], *heads[len(cells) - 1 : len(cells)]])


def _lead_in(value: Value) -> str:
    return table_headings(value) or clause_before(value, 60)


def words_beside(value: Value) -> str:
    after = _AFTER.match(value.within, value.end, value.end + 16)
    return f"{plain_field(field_of(value)) or _lead_in(value)} {after[0] if after else ''}"


@remembered
def label_of(value: Value) -> frozenset[str]:
    """The stems of the words that say what a value is."""
    if field := field_of(value):
        return _label_in(field)
    after = _AFTER.match(value.within, value.end, value.end + 30)
    return frozenset(stems(_lead_in(value))[-_LABEL_WORDS:] + stems(after[0] if after else "")[:2])


@lru_cache(maxsize=1024)
def _label_in(field: str) -> frozenset[str]:
    return frozenset(stems(" ".join(word for word in words(field) if word not in _TYPE_WORDS) or field))


@remembered
def counted_noun(value: Value) -> str:
    """The "laptops" of "12 laptops", or a Chinese measure word."""
    match = _NOUN.match(value.within, value.end) if value.step == 1 else None
    noun = match[0].strip(" -").lower() if match else ""
    return "" if noun in FILLER else noun.removesuffix("s")


def grouped_digits(value: Value) -> str:
    """All the digits of "842 1190 3376", of which the value is one group."""
    for match in _DIGIT_GROUPS.finditer(value.within, value.start - 30, value.end + 30):
        if match.start() <= value.start < match.end():
            return match[0].replace(" ", "")
    return ""


@remembered
def word_before(value: Value) -> str:
    return "".join(value.before(20).split()[-1:]).lower().lstrip("\"'(*")


def sentence_of(value: Value) -> str:
    end = _SENTENCE_END.search(value.within, value.end, value.end + 160)
    return sentence_before(value, 160) + value.within[value.start : end.start() if end else value.end + 160]


def is_negative(value: Value) -> bool:
    sign = value.before(2)
    return sign[-1:] in ("-", "−") and not sign[:-1].isalnum()
