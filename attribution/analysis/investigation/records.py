"""A finding from outside the analysis, and the record that it is stored as."""

import hashlib
from dataclasses import dataclass

from attribution.analysis.investigation.quotes import MAX_QUOTE_CHARS, Mask, Place, find_quote, places
from attribution.analysis.model import Run
from ingest.records import Event

FINDING_EVENT = "run.finding"
MAX_REASON_CHARS = 600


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
    criterion: str = ""  # The words of the contract's criterion that it breaks.

    def record(self, time_ns: int) -> Event:
        """It belongs to the trace that holds its step, and so is kept and deleted with what it quotes."""
        attributes = {
            "quote": self.quote,
            "kind": self.kind,
            "reason": self.reason,
            "confidence": self.confidence,
            "source": self.author,
            "criterion": self.criterion,
        }
        event_id = hashlib.sha256(repr((self.place.span_id, attributes, time_ns)).encode()).hexdigest()[:32]
        return Event(self.place.trace_id, self.place.span_id, event_id, FINDING_EVENT, time_ns, attributes)


def locate_quote(run: Run, span_id: str, quote: str, mask: Mask = str) -> tuple[Place, str]:
    """The step of the run's conversation that has this span and holds the quote, and its spelling of the quote."""
    named = [place for each in reversed(run.conversation) for place in places(each) if place.span_id == span_id]
    if not named:
        raise RefusedFindingError("span_id", "This is no step of the run or of the runs before it in its conversation.")
    for place in named:
        if found := find_quote(quote, place.text(mask)):
            return place, found[:MAX_QUOTE_CHARS]
    raise RefusedFindingError("quote", "This is not in what that step said, called or returned.")
