"""The documents that a retrieval step found, with the sentences that the answer used."""

from dataclasses import dataclass

from attribution.analysis.dialects.retrieval import Document, found_documents
from attribution.analysis.model import TOOL_STEP, Run, Step
from attribution.analysis.text.words import sentences, terms

DOCUMENTS_SHOWN, DOCUMENT_CHARACTERS = 50, 4000
_LEAST_TERMS, _LEAST_SHARE = 3, 0.6
_SHORTEST_WORD = 4  # Shorter ones are mostly grammar, which any two sentences share.


@dataclass(frozen=True, slots=True)
class ShownDocument:
    document: Document
    pieces: list[tuple[str, bool]]  # Its text, and whether the answer repeats each piece.
    hidden_characters: int

    @property
    def used(self) -> bool:
        return any(used for _, used in self.pieces)


@dataclass(frozen=True, slots=True)
class Retrieval:
    documents: list[ShownDocument]
    count: int


def retrieval(run: Run, step: Step | None) -> Retrieval | None:
    if step is None or step.kind is not TOOL_STEP or not (found := found_documents(step.span, step.output)):
        return None
    answer = next((turn.output for turn in run.turns if step in turn.steps), None) or run.result
    said = _telling_terms(answer or "")
    shown = [
        ShownDocument(one, _pieces(one.text[:DOCUMENT_CHARACTERS], said), max(len(one.text) - DOCUMENT_CHARACTERS, 0))
        for one in found[:DOCUMENTS_SHOWN]
    ]
    return Retrieval(shown, len(found))


def _pieces(text: str, said: set[str]) -> list[tuple[str, bool]]:
    pieces, done = [], 0
    for sentence in sentences(text):
        own = _telling_terms(sentence[0])
        if len(own & said) >= max(_LEAST_TERMS, _LEAST_SHARE * len(own)):
            start = sentence.end() - len(sentence[0].lstrip())
            pieces += [(text[done:start], False), (text[start : sentence.end()], True)]
            done = sentence.end()
    return [*pieces, (text[done:], False)]


def _telling_terms(text: str) -> set[str]:
    return {term for term in terms(text) if len(term) >= _SHORTEST_WORD or not (term.isascii() and term.isalpha())}
