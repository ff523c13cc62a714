"""A finding from outside the analysis, and the record that it is stored as."""

import hashlib
from dataclasses import dataclass

from attribution.analysis.dialects.values import amount, label
from attribution.analysis.investigation.quote_check import MAX_QUOTE_CHARS, Mask, Place, bare, find_quote, places
from attribution.analysis.model import Run
from ingest.masking.masker import MASK
from ingest.records import Event

FINDING_EVENT = "run.finding"
MAX_REASON_CHARS = 600
OTHER_KIND = "other"

_TEXT_KEYS = ("quote", "kind", "reason", "source", "concerns", "criterion")


class RefusedFindingError(ValueError):
    def __init__(self, field: str, reason: str) -> None:
        super().__init__(reason)
        self.field = field


@dataclass(frozen=True, slots=True)
class QuotedFinding:
    place: Place
    quote: str
    kind: str
    reason: str
    confidence: float
    author: str
    concerns: str  # The run that was being read, which may be later than the step's.
    criterion: str = ""  # The words of the contract's criterion that it breaks.

    def record(self, time_ns: int) -> Event:
        """The event goes in its step's trace, so that it is kept and deleted with what it quotes."""
        attributes = {
            "quote": self.quote,
            "kind": self.kind,
            "reason": self.reason,
            "confidence": self.confidence,
            "source": self.author,
            "concerns": self.concerns,
            "criterion": self.criterion,
        }
        event_id = hashlib.sha256(repr((self.place.span_id, attributes, time_ns)).encode()).hexdigest()[:32]
        return Event(self.place.trace_id, self.place.span_id, event_id, FINDING_EVENT, time_ns, attributes)


def stored_findings(run: Run) -> list[QuotedFinding]:
    """Each author's latest finding about each step. Any sender can write one, so its quote is checked again."""
    events = [event for event in run.events if event.name == FINDING_EVENT]
    named: dict[str, list[Place]] = {}
    for place in places(run) if events else ():
        named.setdefault(place.span_id, []).append(place)
    latest = {}
    for event in sorted(events, key=lambda event: (event.time_ns, amount(event.attributes.get("confidence")) or 0)):
        quote, kind, reason, author, concerns, criterion = (label(event.attributes, (key,)) for key in _TEXT_KEYS)
        confidence = amount(event.attributes.get("confidence"))
        held = next((place for place in named.get(event.span_id, ()) if _holds(place, quote)), None)
        if held and reason and author and confidence is not None and confidence <= 1:
            finding = QuotedFinding(held, quote, kind or OTHER_KIND, reason, confidence, author, concerns, criterion)
            latest[author, event.span_id, criterion] = finding
    return list(latest.values())


def _holds(place: Place, quote: str) -> bool:
    """The quote may be masked by rules that are newer than the step."""
    text, pieces = place.text(), MASK.split(quote)
    if len(pieces) == 1:
        return find_quote(quote, text) is not None
    return all(bare(piece) in bare(text) for piece in pieces)


def locate_quote(run: Run, span_id: str, quote: str, mask: Mask = str) -> tuple[Place, str]:
    """The step of the run's conversation that has this span and holds the quote, and its spelling of the quote."""
    named = [place for each in reversed(run.conversation) for place in places(each) if place.span_id == span_id]
    if not named:
        raise RefusedFindingError("span_id", "This is no step of the run or of the runs before it in its conversation.")
    for place in named:
        if found := find_quote(quote, place.text(mask)):
            return place, found[:MAX_QUOTE_CHARS]
    raise RefusedFindingError("quote", "This is not in what that step said, called or returned.")
