"""What a project chooses to mask: ready patterns for personal data, and its own regular expressions."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import re2

from ingest.masking.credentials import Stretch

# How many characters before a cut may be the start of a secret.
CUT_MARGIN_CHARS = 100

_GROUP = re.compile(r"[^ -]+")
# The card networks' first digits, each with the lengths that it issues.
_CARD = re.compile(r"4\d{12}(?:\d{3}){0,2}|(?:2[2-7]|5\d)\d{14}|3[47]\d{13}|3[0689]\d{12,14}|(?:35|6\d)\d{14,17}")
_IBAN = re.compile(r"[A-Z]{2}\d\d[A-Z\d]{11,30}")
_AMOUNT = re.compile(r"\+\d+\.\d+")
_IN_A_NUMBER = re.compile(r"(?<=\d\.)")
_IN_A_WORD = re.compile(r"(?<=[\w+])|(?<=\w[.-])", re.ASCII)
_MOST_GROUPS = 9


def _whole(text: str, start: int, end: int) -> Iterable[Stretch]:
    return [(start, end)] if start < end else []


@dataclass(frozen=True)
class Pattern:
    """`confirm` narrows a match to the real secrets, by tests such as checksums that no regex can make."""

    expression: Any
    confirm: Callable[[str, int, int], Iterable[Stretch]] = _whole
    label: str = ""

    def is_in(self, text: str, encoded: bytes) -> bool:
        """A quick search clears most texts. It takes bytes, since RE2 would otherwise encode the text again."""
        return bool(self.expression.search(encoded)) and any(self.find(text))

    def find(self, text: str) -> Iterator[Stretch]:
        for found in self.expression.finditer(text):
            yield from self.confirm(text, *found.span())


def compile_pattern(pattern: str) -> Any:
    """Raises ValueError, with the reason. `^` and `$` are the ends of a line."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile("(?m)" + re.sub(r"\\.", _as_line_anchor, pattern), options)
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace").replace("(?m)", "")) from None


def _as_line_anchor(escape: re.Match[str]) -> str:
    return {r"\A": "^", r"\z": "$"}.get(escape[0], escape[0])


def _checked_groups(text: str, start: int, end: int, holds: Callable[[list[str]], bool]) -> Iterator[Stretch]:
    """Finds runs of groups that pass `holds`, since a card number may stand beside others, such as its expiry date."""
    groups = list(_GROUP.finditer(text, start, end))
    for first, opening in enumerate(groups):
        following = groups[first : first + _MOST_GROUPS]
        while following and not holds([group[0] for group in following]):
            following.pop()
        if following:
            yield opening.start(), following[-1].end()


def _cards(text: str, start: int, end: int) -> Iterator[Stretch]:
    return (found for found in _checked_groups(text, start, end, _is_card) if not _IN_A_NUMBER.match(text, found[0]))


def _is_card(groups: list[str]) -> bool:
    if not _CARD.fullmatch(digits := "".join(groups)) or any(len(group) < 4 for group in groups[:-1]):
        return False
    luhn_sum = sum(sum(divmod(int(digit) << place % 2, 10)) for place, digit in enumerate(reversed(digits)))
    return luhn_sum % 10 == 0


def _ibans(text: str, start: int, end: int) -> Iterator[Stretch]:
    return _checked_groups(text, start, end, _is_iban)


def _is_iban(groups: list[str]) -> bool:
    code = "".join(groups).upper()
    return bool(_IBAN.fullmatch(code)) and int("".join(str(int(sign, 36)) for sign in code[4:] + code[:4])) % 97 == 1


def _phones(text: str, start: int, end: int) -> Iterator[Stretch]:
    if not _IN_A_WORD.match(text, start) and not _AMOUNT.fullmatch(text, start, end):
        yield start, end


def _before_cut(text: str, start: int, end: int) -> Iterator[Stretch]:
    if not text.endswith("]", 0, start):
        yield max(start - CUT_MARGIN_CHARS, 0), start


# Other scripts are left out: with no spaces between their words, the sentence before an address would be part of it.
_LETTER = r"\wÀ-ɏ"
_PHONE_SHAPES = (
    r"\+[1-9](?:[ .()-]{0,2}\d){7,14}",
    r"(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}",  # North America
    r"(?:\(0[1-9]\d{0,3}\) ?|0[1-9]\d{0,3}[ /-])\d{3,4}[ -]?\d{3,4}",  # After a trunk prefix
    r"0[1-9](?:[ .]\d\d){4}",  # France
    r"1[3-9]\d[ -]?\d{4}[ -]?\d{4}",  # Mobiles in China
)
# A lower-case IBAN must have spaces, since without them it is far more likely a hex id.
_IBAN_SHAPES = r"[A-Z]{2}\d\d(?: ?[A-Z\d]){11,}|(?i:[a-z]{2}\d\d(?: [a-z\d]{1,4}){3,})"
READY = {
    "email": Pattern(
        compile_pattern(rf"[{_LETTER}][{_LETTER}.+'-]*@(?:[{_LETTER}-]+\.)+[A-Za-z]{{2,}}"), label="E-mail addresses"
    ),
    "phone": Pattern(compile_pattern(rf"(?:{'|'.join(_PHONE_SHAPES)})\b"), _phones, "Phone numbers"),
    "card": Pattern(compile_pattern(r"\b[2-6]\d{3}(?:[ -]?\d){9,}\b"), _cards, "Payment cards"),
    "iban": Pattern(compile_pattern(rf"\b(?:{_IBAN_SHAPES})\b"), _ibans, "IBANs"),
}
# A secret that was cut short before it got here matches no pattern, so what leads up to a cut is masked.
BEFORE_A_CUT = Pattern(compile_pattern(r"(?:… )?\[cut from [\d,]+ characters]"), _before_cut)
