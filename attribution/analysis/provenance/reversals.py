"""States that an agent turned into their opposite: passed into failed, or a true field into "is not"."""

import re
from collections.abc import Iterator

from attribution.analysis.provenance.counterparts import LEAD
from attribution.analysis.provenance.faults import Fault, FaultKind
from attribution.analysis.provenance.ledger import Ledger, Mention
from attribution.analysis.provenance.passages import Passage, Voice
from attribution.analysis.text.cues import is_general
from attribution.analysis.text.stems import stems as stem_
from attribution.analysis.text.values import Value, phrase
from attribution.analysis.text.words import words as split

_OPPOSITES = (
    (
        "approved accepted granted genehmigt bewilligt approuvé aprobado aprobada",
        "denied rejected declined refused abgelehnt refusé rechazado rechazada denegado",
    ),
    ("active aktiv actif activo activa", "inactive lapsed suspended inaktiv inactif inactivo inactiva"),
    ("valid gültig valide válido", "invalid expired ungültig abgelaufen expiré caducado"),
    ("passed succeeded bestanden", "failed fehlgeschlagen"),
    ("confirmed bestätigt confirmé confirmado", "cancelled canceled unconfirmed storniert annulé cancelado"),
    ("available verfügbar disponible", "unavailable indisponible"),
    ("eligible", "ineligible"),
    ("paid bezahlt payé pagado", "unpaid unbezahlt impayé"),
    ("covered", "excluded"),
    ("required mandatory erforderlich obligatoire obligatorio", "optional"),
    ("enabled", "disabled"),
    ("compliant", "noncompliant"),
    ("positive positiv", "negative negativ"),
    ("rose increased grew gestiegen", "fell decreased dropped gesunken"),
)
_SIDES = {
    word: (pair, side == 0)
    for pair, sides in enumerate(_OPPOSITES)
    for side, words in enumerate(sides)
    for word in words.split()
}
_WORD = re.compile(r"[^\W\d_]+")
_FLAG = re.compile(r"""["'](\w{1,40})["']: ?([Tt]rue|[Ff]alse)""")
_KEY_END = re.compile(r"""\w*["']:""")
_CLAUSE = re.compile(r"(?:(?![.,;:!?]\s| (?:and|but|so|und|aber) )[^\n])+")
_NEGATION = re.compile(
    r"\b(?:no|not|non|never|without|cannot|nicht|kein\w*|ohne|pas|sans|sin)\b|n['’]t\b", re.IGNORECASE
)
_QUESTION = re.compile(r"\b(?:whether|unless|once|when|until|ob)\b", re.IGNORECASE)
_READ_CHARS = 4000
_NEAR_SOURCES = 6

# What a text asserts: for a pair of opposites or a field's words, which way and where.
_Stances = dict[int | frozenset[str], list[tuple[bool, Value]]]


def reversed_states(ledger: Ledger, answer: Passage) -> Iterator[Fault]:
    """Only leads: the same word may be said of something else."""
    sources = [
        source
        for source in ledger.received(answer)[:_NEAR_SOURCES]
        if not source.is_error and (source.voice is not Voice.CONTEXT or not _has_tools(answer))
    ]
    flags = [_flags(source) for source in sources]
    fields = {field for found in flags for field in found if isinstance(field, frozenset)}
    given = [_stances(source, set()) | found for source, found in zip(sources, flags, strict=True)]
    in_result = _stances(ledger.result, fields) if any(given) else {}
    for topic, stated in _stances(answer, fields).items() if any(given) else ():
        holds, claim = stated[0]
        held = [
            (way, Mention(source, value))
            for source, stances in zip(sources, given, strict=True)
            for way, value in stances.get(topic, ())
        ]
        is_kept = all(way is holds for way, _ in [*stated, *in_result.get(topic, ())])
        if held and is_kept and all(way is not holds for way, _ in held):
            yield Fault(FaultKind.ALTERED, Mention(answer, claim), LEAD, held[0][1])


def _has_tools(answer: Passage) -> bool:
    """Then its task asks about the state, and does not give it."""
    return answer.turn is not None and any(step.requests for step in answer.turn.steps)


def _flags(passage: Passage) -> _Stances:
    found: _Stances = {}
    for match in _FLAG.finditer(passage.text, 0, _READ_CHARS):
        words = split(match[1])
        if (stems := frozenset(stem_(match[1]))) and not _NEGATION.search(" ".join(words)):
            found.setdefault(stems, []).append((match[2].lower() == "true", phrase(passage.text, *match.span())))
    return found


def _stances(passage: Passage, fields: set[frozenset[str]]) -> _Stances:
    found: _Stances = {}
    text = passage.text
    for clause in _CLAUSE.finditer(text, 0, _READ_CHARS):
        words = [word for word in _WORD.finditer(text, *clause.span()) if not _KEY_END.match(text, word.end())]
        topics: list[tuple[int | frozenset[str], bool, list[re.Match[str]]]] = [
            (*_SIDES[word[0].lower()], [word]) for word in words if word[0].lower() in _SIDES
        ]
        stems = {stem: word for word in (words if fields else ()) for stem in stem_(word[0])}
        topics += [(field, True, [stems[stem] for stem in field]) for field in fields if field <= stems.keys()]
        for topic, holds, said in topics:
            start, end = min(word.start() for word in said), max(word.end() for word in said)
            negation = _NEGATION.search(text, clause.start(), end)
            value = phrase(passage.text, min(start, negation.start()) if negation else start, end)
            if not is_general(value) and not _QUESTION.search(text, clause.start(), end):
                found.setdefault(topic, []).append((holds != bool(negation), value))
    return found
