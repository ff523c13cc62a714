"""Finds the optional attributes and events with which a run describes its own coordination."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from attribution.analysis.dialects.generic import AGENT_KEYS
from attribution.analysis.dialects.values import label, parsed
from attribution.analysis.model import Run, Turn
from attribution.analysis.text.words import name_key, without_ids
from ingest.records import Attributes, Span
from ingest.times import read_time, to_ns
from ingest.trajectories.names import COVERAGE_KEY, FLAG_EVENT, HANDOFF_EVENT

PLAN, TASK, STATE, WAITS_FOR, DEADLINE = "task.plan", "task.id", "task.state", "task.waits_for", "task.deadline"
MESSAGE_ID = "messaging.message.id"
SENT_EVENT, RECEIVED_EVENT = "agent.message", "agent.message.received"

TURN_KEYS = (TASK, STATE, WAITS_FOR, DEADLINE, MESSAGE_ID)

_KEYS = frozenset((*TURN_KEYS, PLAN, COVERAGE_KEY))
_EVENTS = frozenset((SENT_EVENT, RECEIVED_EVENT, HANDOFF_EVENT, FLAG_EVENT))
_LONGEST_TIME = 64


@dataclass(slots=True, eq=False)
class Note:
    """A span event or a log record."""

    name: str
    span_id: str
    time_ns: int
    attributes: Attributes


class Marks:
    """A run's coordination attributes and events. Falsy if it has none."""

    def __init__(self, run: Run) -> None:
        self.run = run
        marked = () if _KEYS.isdisjoint(run.keys) else run.spans
        self.spans = [span for span in marked if not _KEYS.isdisjoint(span.attributes)]
        self.notes = [
            Note(event.name, span.span_id, event.time_ns or span.end_ns, event.attributes)
            for span in run.spans
            for event in span.events
            if event.name in _EVENTS
        ]
        self.notes += [Note(e.name, e.span_id, e.time_ns, e.attributes) for e in run.events if e.name in _EVENTS]
        self.notes.sort(key=lambda note: note.time_ns)

    def __bool__(self) -> bool:
        return bool(self.spans or self.notes)

    def having(self, key: str) -> list[Span]:
        return [span for span in self.spans if key in span.attributes]

    def named(self, name: str) -> list[Note]:
        return [note for note in self.notes if note.name == name]

    @cached_property
    def owners(self) -> dict[str, Turn]:
        """By span id."""
        return {span.span_id: turn for turn in self.run.turns for span in (turn.span, *turn.spans)}

    @cached_property
    def turns_of(self) -> dict[str, list[Turn]]:
        """By the key of the agent's name."""
        found: dict[str, list[Turn]] = {}
        for turn in self.run.turns:
            found.setdefault(name_key(turn.agent), []).append(turn)
        return found

    @cached_property
    def _wrapped(self) -> dict[str, list[Turn]]:
        found: dict[str, list[Turn]] = {}
        for turn in self.run.turns:
            for span_id in {turn.span.parent_span_id, turn.dispatch_span_id}:
                found.setdefault(span_id, []).append(turn)
        return found

    def subject(self, span: Span) -> Turn | None:
        """The turn that a span describes. For a dispatch or a consumer's span, that is the turn it starts."""
        owner, wrapped = self.owners.get(span.span_id), self._wrapped.get(span.span_id, ())
        return wrapped[0] if len(wrapped) == 1 and (owner is None or owner.span is not span) else owner


def agent_at(span: Span, turn: Turn | None) -> str:
    if turn:
        return turn.agent
    return without_ids(label(span.attributes, AGENT_KEYS)) or label(span.resource, ("service.name",)) or span.name


def names(value: Any) -> list[str]:
    """A list of names, given as a list, as JSON or with commas."""
    value = parsed(value)
    items = value if isinstance(value, list) else value.split(",") if isinstance(value, str) else [value]
    return list(dict.fromkeys(name for item in items if isinstance(item, str | int) and (name := str(item).strip())))


def moment(value: Any) -> int | None:
    """None for anything that is not a time."""
    if not isinstance(value, str | int | float) or len(written := str(value).strip()) > _LONGEST_TIME or not written:
        return None
    try:
        return to_ns(read_time(written))
    except ValueError:
        return None


def is_true(value: Any) -> bool:
    return str(value).lower() in ("true", "1", "yes")


def dispatchers(turn: Turn | None) -> Iterator[Turn]:
    """Nearest first."""
    while turn and (turn := turn.dispatcher):
        yield turn


def end_of(turn: Turn) -> int:
    return turn.span.start_ns + round(turn.duration_ms * 1e6)
