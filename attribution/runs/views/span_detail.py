"""One span, arranged for reading."""

from dataclasses import dataclass

from attribution.analysis.dialects import conversation
from attribution.analysis.dialects.media import images_in
from attribution.analysis.findings import Analysis, once_an_analysis
from attribution.analysis.model import LLM_STEP, Message, Run, Step, Turn
from attribution.analysis.runs.tree import span_warnings
from attribution.runs.views.content import BRIEF_CHARACTERS, MESSAGE_CHARACTERS, Text, Texts, as_text, readable
from attribution.runs.views.retrieved import Retrieval, retrieval
from ingest.history.names import CONTINUES_KEY
from ingest.records import Link, Span, SpanEvent

# A prompt repeats the whole history, so all but its end is folded away.
RECENT_PROMPT_MESSAGES = 4
# Beyond these, the rest of a list is one text that is fetched on demand.
MESSAGES_SHOWN, CALLS_SHOWN, EVENTS_SHOWN, EVENT_ATTRIBUTES_SHOWN, LINKS_SHOWN = 200, 20, 100, 30, 100
IMAGES_SHOWN = 20
_STYLED_ROLES = ("system", "user", "assistant", "tool")


@dataclass(frozen=True, slots=True)
class ShownMessage:
    label: str
    style: str
    text: Text
    calls: list[tuple[str, Text]]


@dataclass(frozen=True, slots=True)
class ShownEvent:
    name: str
    time_ns: int
    attributes: list[tuple[str, Text]]


@dataclass(frozen=True, slots=True)
class SpanDetail:
    span: Span
    turn: Turn | None
    step: Step | None
    failed: bool
    error: Text | None
    warnings: list[str]
    earlier: list[ShownMessage]
    recent: list[ShownMessage]
    events: list[ShownEvent]
    attributes: list[tuple[str, Text]]
    resource: list[tuple[str, Text]]
    texts: Texts
    retrieval: Retrieval | None
    images: range
    links: list[Link]
    counts: dict[str, int]  # Totals of earlier messages and of events, including those not shown.
    rest: dict[str, list[tuple[str, Text]]]


@once_an_analysis
def tree_warnings(analysis: Analysis) -> dict[str, list[str]]:
    return span_warnings(analysis.run.spans)


def span_detail(analysis: Analysis, span_id: str) -> SpanDetail | None:
    run = analysis.run
    span = next((span for span in run.spans if span.span_id == span_id), None)
    if span is None:
        return None
    turn = next((turn for turn in run.turns if turn.span is span or any(own is span for own in turn.spans)), None)
    # A tool call with no span shares that of the next model call, so take the span's last step.
    step = next((step for step in reversed(run.steps) if step.span is span), None)
    texts = Texts()
    given, returned = _messages(run, span, turn, step)
    folded = max(len(given) - RECENT_PROMPT_MESSAGES, 0)
    earlier, recent, events = given[:folded], [*given[folded:], *returned], _events(run, span)
    rest = {
        "earlier": [f"{label}: {_whole(message)}" for label, message in earlier[MESSAGES_SHOWN:]],
        "recent": [f"{label}: {_whole(message)}" for label, message in recent[MESSAGES_SHOWN:]],
        "events": [f"{event.name} {as_text(event.attributes)}" for event in events[EVENTS_SHOWN:]],
        "links": [f"{link.trace_id} / {link.span_id}" for link in span.links[LINKS_SHOWN:]],
    }
    error = (step and step.error) or (span.status_message if run.failed(span) else "")
    return SpanDetail(
        span=span,
        turn=turn,
        step=step,
        failed=bool(error) or run.failed(span),
        error=texts.add(error) if error else None,
        warnings=[*span.warnings, *tree_warnings(analysis).get(span_id, ())],
        earlier=[_show(label, message, texts) for label, message in earlier[:MESSAGES_SHOWN]],
        recent=[_show(label, message, texts) for label, message in recent[:MESSAGES_SHOWN]],
        events=[
            ShownEvent(event.name, event.time_ns, texts.attributes(event.attributes, EVENT_ATTRIBUTES_SHOWN))
            for event in events[:EVENTS_SHOWN]
        ],
        attributes=texts.attributes(span.attributes),
        resource=texts.attributes(span.resource),
        texts=texts,
        retrieval=retrieval(run, step),
        images=range(len(images_in(span)))[-IMAGES_SHOWN:],
        links=span.links[:LINKS_SHOWN],
        counts={"earlier": len(earlier), "events": len(events)},
        rest={part: [texts.rest(lines)] for part, lines in rest.items() if lines},
    )


_Labelled = list[tuple[str, Message]]


def _messages(run: Run, span: Span, turn: Turn | None, step: Step | None) -> tuple[_Labelled, _Labelled]:
    """A turn or a tool call shows what analysis read from it; a model call shows its whole conversation."""
    if turn and turn.span is span and (turn.input or turn.output) and not (step and step.kind is LLM_STEP):
        return _plain("Task", "user", turn.input), _plain("Answer", "assistant", turn.output)
    if step and step.kind is not LLM_STEP and (step.arguments or step.output):
        return _plain("Arguments", "user", step.arguments), _plain("Returned", "tool", step.output)
    given, returned = conversation(span, run.events)
    if step and CONTINUES_KEY in span.attributes:
        given = step.prompt()
    return [(one.role, one) for one in given], [(f"{one.role} · output", one) for one in returned]


def _plain(label: str, role: str, text: str | None) -> _Labelled:
    return [(label, Message(role, text))] if text else []


def _show(label: str, message: Message, texts: Texts) -> ShownMessage:
    style = message.role if message.role in _STYLED_ROLES else "system"
    requests = [(request.name, readable(request.arguments)) for request in message.requests]
    calls = texts.pairs(requests, CALLS_SHOWN, MESSAGE_CHARACTERS)
    # A system prompt is long and the same in every call, and would push the output out of sight.
    limit = BRIEF_CHARACTERS if message.role == "system" else MESSAGE_CHARACTERS
    return ShownMessage(label, style, texts.add(readable(message.text), limit), calls)


def _whole(message: Message) -> str:
    return " ".join([message.text, *(f"{request.name} {request.arguments}" for request in message.requests)])


def _events(run: Run, span: Span) -> list[SpanEvent]:
    events = list(span.events)
    for event in run.events:
        if event.span_id == span.span_id:
            body = {} if event.body is None else {"body": event.body}
            events.append(SpanEvent(event.name, event.time_ns, event.attributes | body))
    return sorted(events, key=lambda event: event.time_ns)
