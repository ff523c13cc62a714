"""The ways in which one number is written, for a search that must find them all."""

import re
from dataclasses import dataclass

SPACED_NUMBER = r"[1-9]\d{0,2}(?:[ \u00a0\u202f]\d{3})+(?:[.,]\d+)?(?!\S)"
MOST_PLACES = 6

_SIGNS = "$€£¥￥₹₩"
_TYPED = re.compile(rf"([-−]?)[{_SIGNS}]?(\d(?:[\d.,'’ \u00a0\u202f]{{0,38}}\d)?)[{_SIGNS}]?")
_READINGS = (
    re.compile(r"(0|[1-9]\d*|[1-9]\d{0,2}(?:,\d\d)*(?:[,'’\s]\d{3})+)(?:\.(\d+))?"),
    # 1,420 is read as above a thousand, and 1.420 both ways.
    re.compile(r"(?![1-9]\d{0,2},\d{3}$)(0|[1-9]\d*|[1-9]\d{0,2}(?:[.\s]\d{3})+)(?:,(\d+))?"),
)
# These patterns are also run by ClickHouse, which has no look-around. Stored JSON may write a character as \uXXXX.
_BEFORE = r"(?:^|[^0-9.,]|[^0-9][.,]|\\u[0-9a-f]{4})"
_AFTER = r"(?:$|[^0-9.,]|[.,](?:$|[^0-9]))"
_GAP = "(?:[ ’\u00a0\u202f]|" r"\\+u(?:00a0|202f|2019))"


@dataclass(frozen=True, slots=True)
class Number:
    spellings: list[str]  # Without the sign.
    negative: bool

    @property
    def pattern(self) -> str:
        """Matches any spelling, but not as a part of a longer number."""
        spelled = "|".join(text.replace(".", r"\.").replace(" ", _GAP) for text in self.spellings)
        return f"{f'[-−][{_SIGNS}]?' if self.negative else _BEFORE}(?:{spelled}){_AFTER}"


def typed_number(text: str) -> Number | None:
    """None if the text is not an amount, such as 007 or 1.2.3. A currency sign is ignored."""
    if not (typed := _TYPED.fullmatch(text)):
        return None
    found: set[str] = set()
    for reading in _READINGS:
        if digits := reading.fullmatch(typed[2]):
            found |= _spellings(re.sub(r"\D", "", digits[1]), (digits[2] or "").rstrip("0"))
    return Number(sorted(found | {" ".join(typed[2].split())}), bool(typed[1])) if found else None


def _spellings(whole: str, fraction: str) -> set[str]:
    grouped = f"{int(whole):,}"
    in_lakhs = re.sub(r"(?<=\d)(?=(?:\d\d)*\d{3}$)", ",", whole)
    usual = {fraction.ljust(places, "0") for places in range(3)}
    # Three places are left out, since 1.500 is as likely to be above a thousand.
    padded = {fraction.ljust(places, "0") for places in range(3 + (len(whole) < 4), MOST_PLACES + 1)}
    styles = [
        (whole, ".", usual | padded),
        *((text, ".", usual) for text in (grouped, in_lakhs, grouped.replace(",", "'"), grouped.replace(",", " "))),
        *((text, ",", usual) for text in (whole, grouped.replace(",", "."), grouped.replace(",", " "))),
    ]
    return {f"{text}{point}{places}" if places else text for text, point, endings in styles for places in endings}
