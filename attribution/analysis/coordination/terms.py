"""The identifiers and word stems by which a statement is recognised in other text."""

import re

from attribution.analysis.coordination.sameness import Passage
from attribution.analysis.text.stems import stems
from attribution.analysis.text.values import extract_values


def wordset(words: str) -> frozenset[str]:
    return frozenset(words.split())


_TOKEN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_./@-]*")
_IDENTIFIER = re.compile(r"[A-Za-z0-9][_/@]|\w\w\.[A-Za-z]|[A-Za-z]-?\d|\d{4}")
LONGEST_STATEMENT = 1000


def identifiers(text: str) -> list[str]:
    """File names, paths, addresses and codes, in lower case."""
    tokens = (token.rstrip(".-") for token in _TOKEN.findall(text[:LONGEST_STATEMENT]))
    return list(dict.fromkeys(token.casefold() for token in tokens if _IDENTIFIER.search(token)))


def gist(statement: str) -> list[str]:
    return list(dict.fromkeys(stems(statement[:LONGEST_STATEMENT])))


def conveys(passage: Passage, statement: str) -> bool:
    """Whether a passage has a statement's identifiers, or else its values, or else half of its words."""
    if statement.casefold() in passage.folded:
        return True
    if named := identifiers(statement):
        return 2 * sum(name in passage.folded for name in named) > len(named)
    values, words = extract_values(statement[:LONGEST_STATEMENT]), gist(statement)
    if values and all(map(passage.has, values)):
        return True
    return bool(words) and 2 * len(passage.stems.intersection(words)) >= len(words)
