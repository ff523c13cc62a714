"""Statements that say the opposite of their source: a false field told as true, or a "not" that came or went."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from attribution.analysis.calls import answering_step, is_action
from attribution.analysis.excerpts import cite, excerpt, sentence
from attribution.analysis.findings import SHOWN, Evidence, Finding
from attribution.analysis.model import TOOL_STEP, Run, Turn
from attribution.analysis.text.lexicon import EVERY_LANGUAGE, Lexicon, language_of, listed_words
from attribution.analysis.text.statements import is_asserted, without_adverbs
from attribution.analysis.text.stems import stems
from attribution.analysis.text.words import find_word, plain_words, sentences, terms, words

_STATES, _OPPOSITES = EVERY_LANGUAGE.section("states"), EVERY_LANGUAGE.section("opposites")
_OPPOSITE_OF = {
    word: other[topic]
    for one, other in ((_STATES, _OPPOSITES), (_OPPOSITES, _STATES))
    for topic in one
    for word in one[topic].entries
}
_NEGATION = EVERY_LANGUAGE["negation"]
_RISE, _FALL = EVERY_LANGUAGE["rise"], EVERY_LANGUAGE["fall"]
_PIECE = re.compile(r"\w(?:(?![.,;:] |\n| (?:and|but|while|so|as) ).)*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_FLAG = re.compile(r'"(\w{1,40})": ?(true|false)')
_CLAUSE_END = re.compile(r"[,;:(—]| - | (?:but|so|because|since|while|whereas|although|though|and) ")
_READ_CHARS, _SOURCE_CHARS, _MOST_SOURCES, _MOST_TURNS, _MOST_NEGATIONS = 4_000, 20_000, 8, 40, 30
_LEAST_SHARED = 3


class _Source(Struct):
    span_id: str
    label: str
    text: str

    def cite(self, start: int, end: int) -> Evidence:
        return cite(self.span_id, self.label, self.text, start, end)


class _Reversal(NamedTuple):
    claim: str
    source: _Source
    place: tuple[int, int]
    is_plain: bool
    field: str = ""


def reversed_statements(run: Run) -> Iterator[Finding]:
    turns = run.turns[-_MOST_TURNS:]
    for turn in turns:
        answer = (turn.output or "")[:_READ_CHARS]
        if not answer or answer[0] in "{[" or not (sources := _sources(turn, turns)):
            continue
        found = _reversed_field(answer, sources, run) or _reversed_sentence(answer, sources, run)
        found = found or _reversed_trend(answer, sources)
        if found:
            step, original = answering_step(turn), found.source.cite(*found.place)
            said = excerpt(found.claim.replace("**", "").rstrip(".!"), 100)
            source = original.value.replace('"', "").rstrip(".")
            reason = sentence(f"{turn.agent} said “{said}”, though {found.source.label} “{source}”")
            evidence = [original, cite((step or turn).span.span_id, f"{turn.agent} said", found.claim)]
            yield Finding(
                turn, step, "reversed_statement", reason, evidence, {SHOWN: found.is_plain}, field=found.field
            )


def _sources(turn: Turn, turns: list[Turn]) -> list[_Source]:
    """The turn's sources. Results from before its last action are dropped, since an action may change any state."""
    sources = [
        _Source(worker.span.span_id, f"{worker.agent} said", worker.output[:_SOURCE_CHARS])
        for worker in turns
        if worker.dispatcher is turn and worker.output
    ]
    for step in reversed(turn.steps):
        if step.kind is TOOL_STEP and step.output and step.error is None:
            if len(sources) == _MOST_SOURCES or len(step.output) > _SOURCE_CHARS:
                return []  # An unread source might say otherwise.
            sources.append(_Source(step.span.span_id, f"{step.name} returned", step.output))
            if is_action(step):
                break
    if not sources and turn.dispatcher and turn.input and not any(step.requests for step in turn.steps):
        return [_Source(turn.span.span_id, "it was told", turn.input[:_SOURCE_CHARS])]
    return sources


def _reversed_field(answer: str, sources: list[_Source], run: Run) -> _Reversal | None:
    for source in sources:
        for word, holds, place, field in _stated_in_fields(source.text, answer) if source.text[0] in "{[" else ():
            rest = (
                other.text[: place[0]] + other.text[place[1] :] if other is source else other.text for other in sources
            )
            # If the word appears elsewhere in the sources, the answer may refer to that.
            if any(word in text.lower() for text in rest) or not (language := language_of(answer, run.request or "")):
                continue
            stances = list(_stances(answer, word, language))
            if stances and all(stance is not None and stance is not holds for stance, _ in stances):
                claim = stances[0][1]
                is_about_it = set(stems(field)) <= {*stems(claim), *stems(run.request or "")} or field in (
                    "status",
                    "state",
                    "result",
                )
                return _Reversal(claim, source, place, is_about_it, field)
    return None


def _stated_in_fields(result: str, answer: str) -> Iterator[tuple[str, bool, tuple[int, int], str]]:
    """Each word of the answer that a field decides: the word, whether it holds, the field's place and its name."""
    if "true" in result or "false" in result:
        for match in _FLAG.finditer(result):
            named = words(match[1])
            word = next((word for word in named if word in _OPPOSITE_OF), named[-1] if named else "")
            if word in _words_in(answer) and not _NEGATION(" ".join(named)):
                yield word, match[2] == "true", match.span(), match[1]
    for word in sorted(_OPPOSITE_OF.keys() & listed_words(answer)):
        for opposite in _OPPOSITE_OF[word].entries:
            if opposite in result and (found := re.search(rf'"(\w{{1,40}})": ?"{opposite}"', result)):
                yield word, False, found.span(), found[1]


@lru_cache(maxsize=1)
def _words_in(answer: str) -> frozenset[str]:
    return frozenset(plain_words(answer))


def _stances(answer: str, word: str, language: Lexicon) -> Iterator[tuple[bool | None, str]]:
    """For each sentence with the word: whether it says "is" or "is not", or None where it does neither plainly."""
    for match in sentences(answer):
        claim = match[0].strip()
        if not (said := find_word(word, claim)):
            continue
        before = without_adverbs(claim[: said[0]], language)
        negation = next((found for found in language["negation"].find_all(before) if found.end() == len(before)), None)
        opening = without_adverbs(before[: negation.start()], language) if negation else before
        is_predicate = language["copula"].ends(opening) or bool(negation and language["negated_copula"](negation[0]))
        is_plain = is_predicate and is_asserted(opening, len(opening), language) and "?" not in claim
        yield (not negation if is_plain and not language["condition"](claim[said[1] :]) else None), claim


def _reversed_sentence(answer: str, sources: list[_Source], run: Run) -> _Reversal | None:
    """Finds a sentence that repeats its source but for a negation."""
    denied = _negated_words(answer)
    for source in sources:
        if not (negated := _negated_words(source.text)) and not denied:
            continue
        suspects = [word for word in negated if find_word(word, answer)]
        for word in dict.fromkeys(suspects + [word for word in denied if word in source.text]):
            language = language_of(answer, run.request or "")
            if language and (found := _turned_round(word, answer, source, sources, language)):
                return found
    return None


def _reversed_trend(answer: str, sources: list[_Source]) -> _Reversal | None:
    """A figure is said to have risen where every source that has it says that it fell, or the other way round."""
    for way, other_way in ((_RISE, _FALL), (_FALL, _RISE)):
        for claim in _PIECE.finditer(answer) if way.may_be_in(answer) else ():
            figures = {term for term in terms(claim[0]) if term[0].isdigit() and not _YEAR.fullmatch(term)}
            if not figures or not (said := way.find(claim[0])) or other_way(claim[0]) or _NEGATION(claim[0]):
                continue
            given = [
                (source, piece)
                for source in sources
                for piece in _PIECE.finditer(source.text)
                if figures & terms(piece[0])
            ]
            if given and all(other_way(piece[0]) and not way(piece[0]) for _, piece in given):
                source, piece = given[0]
                subject = set(stems(claim[0][: said.start()]))
                is_plain = bool(subject) and subject <= set(stems(piece[0]))
                return _Reversal(claim[0].strip(), source, piece.span(), is_plain)
    return None


def _negated_words(text: str) -> list[str]:
    found: list[str] = []
    for negation in islice(_NEGATION.find_all(text), _MOST_NEGATIONS) if _NEGATION.may_be_in(text) else ():
        following = words(_CLAUSE_END.split(text[negation.end() : negation.end() + 40], maxsplit=1)[0])
        found += islice(filter(stems, following[:2]), 1)
    return found


class _Clause(NamedTuple):
    text: str
    place: tuple[int, int]
    stems: set[str]
    holds: bool | None  # None where its wording leaves that open.


def _clauses(text: str, word: str, language: Lexicon) -> Iterator[_Clause]:
    for match in sentences(text):
        whole = match[0]
        if not (said := find_word(word, whole)):
            continue
        start = max((end.end() for end in _CLAUSE_END.finditer(whole, 0, said[0])), default=0)
        end = after.start() if (after := _CLAUSE_END.search(whole, said[1])) else len(whole)
        clause, denials = whole[start:end], len(list(language["denial"].find_all(whole)))
        is_negated = word in _negated_words(clause)
        is_open = denials != is_negated or language["condition"](whole) or language["supposing"](whole)
        topic = set(stems(clause)).difference(*(stems(found[0]) for found in language["denial"].find_all(clause)))
        yield _Clause(
            clause.strip(), (match.start() + start, match.start() + end), topic, None if is_open else not is_negated
        )


def _turned_round(
    word: str, answer: str, source: _Source, sources: list[_Source], language: Lexicon
) -> _Reversal | None:
    claims = list(_clauses(answer, word, language))
    if {claim.holds for claim in claims} not in ({True}, {False}):
        return None
    given = [(other, clause) for other in sources for clause in _clauses(other.text, word, language)]
    for claim in claims:
        shared = [len(claim.stems & clause.stems) for _, clause in given]
        nearest = [found for found, count in zip(given, shared, strict=True) if count == max(shared)]
        if not nearest or any(clause.holds in (None, claim.holds) for _, clause in nearest):
            continue
        holder, original = nearest[0]
        added, dropped = claim.stems - original.stems, original.stems - claim.stems
        if holder is source and max(shared) >= max(2, 2 * len(added)):
            # If a word was replaced, the sentence may be about something else.
            is_plain = max(shared) >= _LEAST_SHARED and not (added and dropped) and len(dropped) <= max(shared) // 2
            return _Reversal(claim.text, source, original.place, is_plain or not (added or dropped))
    return None
