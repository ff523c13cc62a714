"""People, firms and places that an answer calls by another name than its tool did."""

import re
from collections.abc import Iterator

from attribution.analysis.provenance.counterparts import LEAD
from attribution.analysis.provenance.faults import Fault, FaultKind
from attribution.analysis.provenance.fields import words_in_fields
from attribution.analysis.provenance.ledger import Ledger, Mention
from attribution.analysis.provenance.passages import Passage, Voice
from attribution.analysis.text.context import field_of, plain_field, word_before
from attribution.analysis.text.cues import is_general
from attribution.analysis.text.dates import MONTHS, WEEKDAYS
from attribution.analysis.text.values import Value
from attribution.analysis.text.words import words

_NAMING_FIELD = re.compile(
    r"\b(?:name|by|author|owner|contact|assignee|manager|doctor|\w+ian|driver|mechanic|teacher|agent|customer|"
    r"vendor|supplier|carrier|provider|company|hotel|venue|city|location)$"
)
_INTRODUCES_A_NAME = re.compile(r"by|with|from|in|avec|par|con|por|(?:dr|mrs?|ms|prof)\.?|herrn?|frau")
_MOST_NAMES = 30


def replaced_names(ledger: Ledger, answer: Passage) -> Iterator[Fault]:
    """Only leads: a name that is new to the run, where one that a tool gave in a field is left out."""
    left_out = [
        Mention(source, name)
        for source in ledger.received(answer)
        if source.voice is Voice.TOOL_RESULT and not source.is_error
        for name in words_in_fields(source)[:_MOST_NAMES]
        if name.text.istitle() and name.text.split()[-1].lower() not in answer.lowered
    ]
    for claim in answer.names[:_MOST_NAMES] if left_out else ():
        originals = [source for source in left_out if _stands_in_for(claim, source.value)]
        if originals and _is_proper(claim) and ledger.is_new(answer, claim) and not ledger.restated_from(answer, claim):
            yield Fault(FaultKind.ALTERED, Mention(answer, claim), LEAD, originals[0])


def _is_proper(name: Value) -> bool:
    is_a_date = any(word in MONTHS or word in WEEKDAYS for word in words(name.text))
    return not is_a_date and len(name.text) > 3 and not name.text.isupper() and not is_general(name)


def _stands_in_for(claim: Value, source: Value) -> bool:
    field = plain_field(field_of(source))
    if field_of(claim):
        return plain_field(field_of(claim)) == field and bool(_NAMING_FIELD.search(field))
    stated, given = claim.text.split(), source.text.split()
    if stated[0] == given[0] and len(stated) == len(given):
        return True
    is_introduced = word_before(claim) == field or bool(_INTRODUCES_A_NAME.fullmatch(word_before(claim)))
    return is_introduced and bool(_NAMING_FIELD.search(field))
