"""Values that are in the source, but are said of the wrong thing: two swapped, another row's, or an old one."""

import re
from collections.abc import Hashable, Iterator
from itertools import combinations
from typing import NamedTuple

from attribution.analysis.provenance.counterparts import LEAD, PROOF
from attribution.analysis.provenance.faults import Fault, FaultKind
from attribution.analysis.provenance.ledger import Ledger, Mention
from attribution.analysis.provenance.passages import Passage, Voice
from attribution.analysis.provenance.resemblance import significant_digits
from attribution.analysis.provenance.subjects import subject_of
from attribution.analysis.text.context import field_of, unit_of
from attribution.analysis.text.cues import is_general
from attribution.analysis.text.matching import same_value
from attribution.analysis.text.values import Kind, Value

_MOST_VALUES = 60
_NEAR_SOURCES = 6
_FROM_TO = re.compile(r"(?:from|to|von|auf|bis|than|als) $")


class _Copy(NamedTuple):
    claim: Value
    source: Passage
    originals: list[Value]  # Each place where the source holds it.


def misplaced_values(ledger: Ledger, passage: Passage, is_bad: bool) -> Iterator[Fault]:
    """Two values that changed places are proof. One in the place of another, which is left out, is a lead."""
    claims = (passage.values if is_bad else passage.marked)[:_MOST_VALUES]
    if not is_bad:
        sorts = list(map(_sort_of, claims))
        claims = [claim for claim, sort in zip(claims, sorts, strict=True) if sorts.count(sort) > 1]
    if not claims:
        return
    copies = list(_copies(ledger, passage, claims, is_bad))
    for left, right in combinations(copies, 2):
        if (is_bad or _changed_order(left, right)) and (subject := _swapped(left, right)):
            source = Mention(right.source, right.originals[0])
            if not _is_right_in_result(ledger, passage, left, source.value):
                yield Fault(_kind(passage), Mention(passage, left.claim), PROOF, source, subject=subject)
    for copy in copies if is_bad else ():
        for rival in copy.source.values[:_MOST_VALUES]:
            if (subject := _displaced(passage, copy, rival)) and not _is_right_in_result(ledger, passage, copy, rival):
                source = Mention(copy.source, rival)
                yield Fault(_kind(passage), Mention(passage, copy.claim), LEAD, source, subject=subject)


def stale_values(ledger: Ledger, answer: Passage) -> Iterator[Fault]:
    """A field's value from a call in an earlier turn, where this turn's call of the same tool gave another."""
    received = ledger.received(answer)
    results = [source for source in received if source.voice is Voice.TOOL_RESULT and not source.is_error]
    for claim in answer.marked[:_MOST_VALUES] if results else ():
        earlier, old = ledger.first(answer, claim)
        if earlier.voice is not Voice.TOOL_RESULT or earlier.turn is answer.turn or not field_of(old):
            continue
        fresh = [
            Mention(result, value)
            for result in results
            if result.addressee == earlier.addressee
            for value in result.values
            if field_of(value) == field_of(old)
        ]
        if len(fresh) != 1 or any(source.holding(claim) for source in received):
            continue
        if not any(same_value(value, fresh[0].value) for value in answer.values):
            # A round figure may be the agent's own, and an earlier one may be mentioned for comparison.
            is_distinct = claim.kind is not Kind.NUMBER or len(significant_digits(claim)) >= 3
            is_firm = is_distinct and not _is_relative(claim) and not is_general(claim)
            yield Fault(FaultKind.ALTERED, Mention(answer, claim), PROOF if is_firm else LEAD, fresh[0])


def _kind(passage: Passage) -> FaultKind:
    return FaultKind.WRONG_ARGUMENT if passage.is_call else FaultKind.ALTERED


def _copies(ledger: Ledger, passage: Passage, claims: list[Value], is_bad: bool) -> Iterator[_Copy]:
    """Each claim with the nearest source that holds it. An agent answers only for what it changed."""
    sources = ledger.received(passage)[:_NEAR_SOURCES]
    for claim in claims:
        # Looking for a rounded copy is slow, and a JSON answer is where it hides a swap.
        find = Passage.holding if is_bad or field_of(claim) else Passage.holding_exactly
        for source in sources:
            if originals := find(source, claim):
                yield _Copy(claim, source, originals)
                break


def _sort_of(value: Value) -> Hashable:
    """Only values of one sort can stand in for each other."""
    return value.kind, unit_of(value) if value.kind is Kind.NUMBER else len(value.key)


def _changed_order(left: _Copy, right: _Copy) -> bool:
    """Reading the words is slow, and a swap that keeps the source's order of subjects reverses that of the values."""
    return left.source is right.source and left.originals[0].start > right.originals[0].start


def _said_of(claim: Value, original: Value, rival: Value) -> str:
    """The word by which the claim speaks of the rival, if no nearer one speaks of its original."""
    own, other = subject_of(original).apart_from(subject_of(rival)), subject_of(rival).apart_from(subject_of(original))
    for words in subject_of(claim):
        if own & words.keys():
            break
        if pointing := dict.fromkeys(word for stem, word in words.items() if stem in other):
            return " ".join(list(pointing)[:2])
    return ""


def _speaks_of(copy: _Copy, rival: Value) -> str:
    subjects = [_said_of(copy.claim, original, rival) for original in copy.originals]
    return subjects[0] if all(subjects) else ""


def _swapped(left: _Copy, right: _Copy) -> str:
    if left.source is not right.source or _sort_of(left.claim) != _sort_of(right.claim):
        return ""
    if same_value(left.claim, right.claim) or _is_relative(left.claim) or _is_relative(right.claim):
        return ""
    subject = _speaks_of(left, right.originals[0])
    return subject if subject and _speaks_of(right, left.originals[0]) else ""


def _is_relative(claim: Value) -> bool:
    """In "revenue rose from 4 to 5", the words nearest to a value are not about it."""
    return bool(_FROM_TO.search(claim.within, max(claim.start - 6, 0), claim.start))


def _share_a_subject(left: Value, right: Value) -> bool:
    """Within a paragraph, a name holds for the sentences after it."""
    first, second = sorted((left, right), key=lambda value: value.start)
    return "\n" not in first.within[first.end : second.start]


def _displaced(passage: Passage, copy: _Copy, rival: Value) -> str:
    original = copy.originals[0]
    if rival in copy.originals or _sort_of(original) != _sort_of(rival) or not (subject := _speaks_of(copy, rival)):
        return ""
    # Prose is reworded freely, so only a name in it is sure to mean the same thing.
    is_firm = bool(field_of(rival)) or (subject[0].isupper() and not _share_a_subject(original, rival))
    if field_of(rival) != field_of(original) and subject.split()[0] not in subject_of(copy.claim).near.values():
        return ""
    own = subject_of(original).apart_from(subject_of(rival))
    names_both = any(stem.isalpha() and stem in own for stem in subject_of(copy.claim).wide)
    if not is_firm or names_both or _is_relative(copy.claim) or is_general(copy.claim):
        return ""
    is_left_out = not any(same_value(value, rival) for value in passage.values[:_MOST_VALUES])
    return subject if is_left_out else ""


def _is_right_in_result(ledger: Ledger, passage: Passage, copy: _Copy, rival: Value) -> bool:
    repeats = ledger.result.holding(rival) if passage is not ledger.result else []
    return any(_said_of(repeat, copy.originals[0], rival) for repeat in repeats)
