"""Compares an answer with its tools' results field by field, which covers words, booleans and misplaced values."""

import re
from collections.abc import Iterator

from attribution.analysis.provenance.counterparts import LEAD, PROOF
from attribution.analysis.provenance.explanations import Workings
from attribution.analysis.provenance.faults import Fault, FaultKind
from attribution.analysis.provenance.ledger import Ledger, Mention
from attribution.analysis.provenance.passages import TOOL_RESULT, Passage
from attribution.analysis.text.context import field_of, is_negative, plain_field
from attribution.analysis.text.matching import same_value
from attribution.analysis.text.values import NAME, NUMBER, TIME_OF_DAY, Value, phrase

_WORD_IN_FIELD = re.compile(r""":(?<=\w["']:) ?(?:["']([^\W\d][^"'\d\n]{0,39})["']|([Tt]rue|[Ff]alse))""")
# Fields that an agent uses for its own purposes, whatever its tools meant by them.
_OWN_FIELDS = re.compile(
    "message|summary|notes?|reason|result|type|source|action|answer|text|name|title|description|ok|success|error|"
    "comment|explanation|recommendation|role|id|count|confidence"
)
# Fields in which an agent may give its own view of the case.
_OWN_VERDICT = re.compile("status|state|priority|severity|urgency|category", re.IGNORECASE)
_UNIT_FIELD = re.compile("currency|units?", re.IGNORECASE)
_STATUS = re.compile("status|state", re.IGNORECASE)
_OWN_WORDS = frozenset(("ok", "success", "successful", "done", "complete", "completed", "found", "error", "failed"))


def words_in_fields(passage: Passage) -> list[Value]:
    return [phrase(passage.text, *match.span(match.lastindex or 0)) for match in _WORD_IN_FIELD.finditer(passage.text)]


def _fields(passages: list[Passage]) -> dict[str, list[tuple[Passage, Value]]]:
    found: dict[str, list[tuple[Passage, Value]]] = {}
    for passage in passages:
        for value in passage.values + words_in_fields(passage):
            if value.kind is not TIME_OF_DAY and (field := field_of(value)):
                found.setdefault(plain_field(field).replace(" ", ""), []).append((passage, value))
    return found


def contradicted_fields(ledger: Ledger, answer: Passage) -> Iterator[Fault]:
    """Fields to which the turn's tools gave one value and its answer gives another."""
    if '":' not in answer.text:
        return
    given = _fields(
        [source for source in ledger.received(answer) if source.voice is TOOL_RESULT and not source.is_error]
    )
    for field, stated in _fields([answer]).items() if given else ():
        if len(stated) == 1 == len(given.get(field, ())) and not _OWN_FIELDS.fullmatch(field):
            (_, claim), (source, value) = stated[0], given[field][0]
            if points := _contradiction(ledger, answer, claim, value):
                yield Fault(FaultKind.ALTERED, Mention(answer, claim), points, Mention(source, value))


def _contradiction(ledger: Ledger, answer: Passage, value: Value, source: Value) -> int:
    if value.kind is NUMBER and value.amounts == source.amounts and is_negative(value) != is_negative(source):
        return PROOF
    if value.kind is not source.kind or same_value(value, source):
        return 0
    if value.kind is NAME:
        if value.key in _OWN_WORDS or value.key in source.key or source.key in value.key:
            return 0
        is_keyword = " " not in value.text + source.text and value.text.isupper() == source.text.isupper()
        if _UNIT_FIELD.fullmatch(field_of(value)) and any(ledger.is_new(answer, other) for other in answer.values):
            return LEAD  # The agent may have converted the amounts.
        if _OWN_VERDICT.fullmatch(field_of(value)):
            return LEAD if _STATUS.fullmatch(field_of(value)) else LEAD - 1
        # A proper name or a phrase may have been translated or reworded.
        return PROOF if is_keyword and (value.text.islower() or value.text.isupper()) else LEAD
    if ledger.is_new(answer, value) or any(same_value(other, source) for other in answer.values):
        return 0  # A new value is judged with the others, where arithmetic may explain it.
    derivation = Workings(ledger, answer).derive_quickly(value)
    return LEAD if derivation else PROOF
