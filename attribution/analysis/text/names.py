"""Finds proper names, addresses and letter-only codes in a text."""

import re

from attribution.analysis.text.context import field_of
from attribution.analysis.text.cues import is_called_an_identifier
from attribution.analysis.text.lexicon import EVERY_LANGUAGE, Wording
from attribution.analysis.text.units import UNITS
from attribution.analysis.text.values import Value, phrase, remembered

_CAPITALISED = r"[A-ZÀ-ÖØ-Þ][a-zß-öø-ÿ]+(?:[-'][A-Za-zÀ-ÿ][a-zß-öø-ÿ]+|[A-Z][a-z]+)*"
_NAME = re.compile(rf"{_CAPITALISED}(?: (?:(?:d[aeiou]|del|la|v[ao]n|of|&) )?{_CAPITALISED})*(?![\w-])")
_ADDRESS = re.compile(r"https?://[!#-&*-;=?-Z_a-z~]*[\w/]|(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", re.ASCII)
_LETTER_CODE = re.compile(r"[A-Z](?<![A-Za-z0-9_-][A-Z])[A-Z]{2,7}(?![A-Za-z0-9_-])")
_OPENS_A_SENTENCE = re.compile(r"(?:^|[.!?\n](?<!\b[DM][rs]\.)(?<!Mrs\.)(?<!Prof\.))[\s*#>|\"'-]*$")
_SQL_WORDS = Wording(["select, from, where, and, not, join, left, group, order, limit, count, sum, null, distinct"])
_SHORTEST_CODE, _READ_CHARS = 5, 4_000
_BEFORE_A_NAME = EVERY_LANGUAGE["before_a_name"]


def extract_names(text: str, *, with_openers: bool = False) -> list[Value]:
    """Skips JSON keys and a sentence's first word, which is capitalised anyway.

    A longer name keeps its first word if it also appears mid-sentence, or if `with_openers` is set.
    """
    names = []
    if "@" in text or "://" in text:
        names = [phrase(text, *match.span()) for match in _ADDRESS.finditer(text)]
    codes = (phrase(text, *match.span()) for match in _LETTER_CODE.finditer(text))
    names += [code for code in codes if code.key not in UNITS and code.key not in _SQL_WORDS]
    for match in _NAME.finditer(text):
        start, end = match.span()
        if text[start - 1 : start].isalnum() and text[start - 1].isascii():
            continue
        is_first = _opens_a_sentence(text, start)
        if is_first and " " in match[0] and (with_openers or _stands_within_a_sentence(match[0], text)):
            is_first = False
        for word in match[0].split(" "):
            if not (is_first or word.islower() or word == "&" or word.lower() in _BEFORE_A_NAME):
                break
            start, is_first = start + len(word) + 1, False
        if start < end and (" " in text[start:end] or text[end : end + 2] != '":'):
            names.append(phrase(text, start, end))
    return names


@remembered
def opens_a_sentence(name: Value) -> bool:
    return _opens_a_sentence(name.within, name.start)


def _opens_a_sentence(text: str, at: int) -> bool:
    return bool(_OPENS_A_SENTENCE.search(text, at - 8, at))


def _stands_within_a_sentence(name: str, text: str) -> bool:
    at = text.find(f" {name}", 0, _READ_CHARS)
    return at >= 0 and not _opens_a_sentence(text, at + 1)


@remembered
def is_address(name: Value) -> bool:
    return "@" in name.text or "://" in name.text


def is_distinctive(name: Value) -> bool:
    """One capitalised word is not, since German capitalises every noun."""
    if name.text.isupper():  # Capitals may be only an abbreviation.
        return len(name.text) >= _SHORTEST_CODE and bool(field_of(name) or is_called_an_identifier(name))
    return " " in name.text or "@" in name.text
