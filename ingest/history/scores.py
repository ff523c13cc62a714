"""Scores and feedback as evaluation results, from which a run gets its outcome."""

import re
from typing import Any, NamedTuple

from ingest.decoded import Decoded
from ingest.history.fields import present, snake_name
from ingest.json_text import text_or_json
from ingest.records import EVALUATION_EVENT, Attributes, Event, Records
from ingest.values import content_id

PHOENIX: Attributes = {"service.name": "phoenix"}
BAD_WORDS = frozenset({"bad", "thumbs_down", "thumbs down", "thumbsdown", "down", "dislike", "negative", "👎"})
GOOD_WORDS = frozenset({"good", "thumbs_up", "thumbs up", "thumbsup", "up", "like", "positive", "👍"})

_VERDICT = re.compile(r"feedback|thumb|user.?score|correct|accura|success|pass|resolved|helpful|exact.?match", re.I)
_FAULT = re.compile(
    r"hallucinat|toxic|harmful|incorrect|inaccura|unhelpful|unresolved|unsuccess|fail|error|bypass", re.I
)
# A yes under one of these names is bad, but a no may only mean that nobody voted.
_COMPLAINT = re.compile(r"^(?!.*up).*thumbs?.?down|(negative|bad).?feedback", re.I)
# Words that turn a name around, as in no_hallucination, and words that only look like a verdict's.
_UNCLEAR = re.compile(r"(^|_)(no|not|non|without|free)(_|$)|non.?toxic|correction|passage|passenger|password")
# A 1 under one of these names may be the lowest of five stars.
_SCALE = re.compile(r"rating|star|scale|helpfulness|count", re.I)


class Score(NamedTuple):
    name: str
    value: float | None
    label: str = ""
    comment: Any = None
    is_boolean: bool = False

    def event(self, trace_id: str, span_id: str, time_ns: int) -> Event:
        attributes = present(
            {
                "gen_ai.evaluation.name": self.name,
                "gen_ai.evaluation.score.value": self.value,
                "gen_ai.evaluation.score.label": self.verdict or self.label,
                "gen_ai.evaluation.explanation": text_or_json(self.comment),
            }
        )
        return Event(trace_id, span_id, content_id(span_id, time_ns, attributes), EVALUATION_EVENT, time_ns, attributes)

    @property
    def verdict(self) -> str:
        """The verdict of a yes/no score whose name says which is good. Evaluator settings judge all other scores."""
        word, fault = self.label.lower(), _FAULT.search(self.name)
        if word in ("true", "false", "yes", "no"):
            yes = word in ("true", "yes")
        elif word:
            # A negative sentiment is no verdict on the run.
            is_verdict = word in BAD_WORDS | GOOD_WORDS and _VERDICT.search(self.name) and not fault
            return "" if not is_verdict else "bad" if word in BAD_WORDS else "good"
        elif self.value in (-1, 0, 1) and (self.is_boolean or not (fault or _SCALE.search(self.name))):
            yes = self.value == 1
        else:
            return ""
        if _UNCLEAR.search(snake_name(self.name).replace("-", "_")):
            return ""
        if _COMPLAINT.search(self.name):
            return "bad" if yes else ""
        if fault:
            return "bad" if yes else "good"
        return ("good" if yes else "bad") if _VERDICT.search(self.name) else ""


class SpanScores:
    """Finds the traces of scores that name only a span, as Phoenix's do, among the spans that are read with them."""

    def __init__(self) -> None:
        self._traces: dict[str, str] = {}
        self.waiting: list[Event] = []

    def hold(self, records: Records) -> None:
        """Moves scores that name only a span out of `records`."""
        self._traces.update((span.span_id, span.trace_id) for span in records.spans if span.resource is PHOENIX)
        if loose := [event for event in records.events if _names_only_a_span(event)]:
            self.waiting += loose
            records.events = [event for event in records.events if not _names_only_a_span(event)]

    def placed(self) -> Decoded:
        decoded = Decoded()
        for event in self.waiting:
            event.trace_id = self._traces.get(event.span_id, "")
            if event.trace_id:
                decoded.records.events.append(event)
            else:
                decoded.reject("An annotation names a span that was not read; import it together with the spans")
        return decoded


def _names_only_a_span(event: Event) -> bool:
    return not event.trace_id and bool(event.span_id) and event.name == EVALUATION_EVENT
