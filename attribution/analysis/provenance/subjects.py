"""What a value is said of: its field and row in JSON, its headings in a table, its clause and sentence in prose."""

import re
from typing import NamedTuple

from attribution.analysis.text.context import field_of, sentence_of, table_headings
from attribution.analysis.text.stems import stems
from attribution.analysis.text.values import Value, remembered

_CLAUSE_END = re.compile(
    r"[.,!?;]\s|[\n。；！？，、]|\s(?:and|but|while|whereas|against|versus|vs|plus|with|und|aber|et|mais|y|pero)\s"
    r"|(?<![\w.-])\d[\d.,:]*"
)
_CODE = re.compile(r"\b[A-Za-z]+-?\d[\d.]*\d(?![^\W_])")
_TEXT_VALUE = re.compile(r""": ?["']([^"'\n]{1,60})["']""")
_WRITTEN_WORD = re.compile(r"[^\W\d_]+")
_CLAUSE_REACH, _ROW_REACH = 80, 400


class Subject(NamedTuple):
    """Words by their stems."""

    near: dict[str, str]
    wide: dict[str, str]

    def apart_from(self, other: "Subject") -> set[str]:
        return (self.near.keys() - other.near.keys()) | (self.wide.keys() - other.wide.keys() - other.near.keys())


@remembered
def subject_of(value: Value) -> Subject:
    text = value.within
    if field := field_of(value):
        before = re.split("[{}]", text[max(value.start - _ROW_REACH, 0) : value.start])[-1]
        after = re.split("[{}]", text[value.end : value.end + _ROW_REACH])[0]
        return Subject(_words(field), _words(" ".join(_TEXT_VALUE.findall(f"{before}\n{after}"))))
    if headings := table_headings(value):
        return Subject(_words(headings), {})
    before = _CLAUSE_END.split(text[max(value.start - _CLAUSE_REACH, 0) : value.start])[-1]
    after = _CLAUSE_END.split(text[value.end : value.end + _CLAUSE_REACH])[0]
    return Subject(_words(f"{before} {after}"), _words(sentence_of(value).replace(value.text, " ")))


def _words(text: str) -> dict[str, str]:
    words = {stem: word for word in _WRITTEN_WORD.findall(text) for stem in stems(word)}
    return words | {code.lower(): code for code in _CODE.findall(text)}
