"""Hand-off summaries, whom they went to, and what their senders had found."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from attribution.analysis.coordination.constraints import Constraint, declared_constraints
from attribution.analysis.coordination.marks import Note, end_of
from attribution.analysis.coordination.sameness import MOST_SCANNED, Passage, written
from attribution.analysis.coordination.scene import Scene
from attribution.analysis.dialects.values import label, parsed
from attribution.analysis.model import LLM_STEP, TOOL_STEP, Turn
from attribution.analysis.text.words import without_ids
from ingest.trajectories.names import HANDOFF_EVENT

_FINDING_KEY = re.compile(
    r"(?:critical_|key_)?(?:finding|warning|blocker|caveat|anomal(?:y|ie)|vulnerabilit(?:y|ie))s?|警告|风险",
    re.IGNORECASE,
)
_FINDING_LINE = re.compile(
    r"^\W{0,4}(?:CRITICAL|WARNING|IMPORTANT|警告|严重)\W{0,2}[:：] *(.+)", re.IGNORECASE | re.MULTILINE
)
_SEVERE = ("high", "critical", "blocker")
_NOTHING = ("", "none", "null", "n/a", "no", "无")
_MOST_ITEMS, _MOST_NODES, _LOOK_AHEAD = 50, 2000, 20


@dataclass(slots=True, eq=False)
class Summary:
    note: Note
    turn: Turn
    receiver: Turn | None
    receiver_name: str
    statements: list[str]
    constraints: list[Constraint]
    passage: Passage


def read_summaries(scene: Scene) -> list[Summary]:
    """In time order."""
    summaries = []
    starts = [turn.span.start_ns for turn in scene.run.turns]
    tasks = {claim.turn: claim.name for claim in scene.claims}
    for note in scene.marks.named(HANDOFF_EVENT):
        turn, content = scene.marks.owners.get(note.span_id), parsed(note.attributes.get("summary"))
        if turn is None or content is None:
            continue
        fields = content if isinstance(content, dict) else {"completed": content}
        named = without_ids(label(note.attributes, ("receiver",)) or label(fields, ("receiver", "target_agent")))
        first = bisect_left(starts, min(note.time_ns, end_of(turn)))
        later = [other for other in scene.run.turns[first : first + _LOOK_AHEAD] if other.agent != turn.agent]
        receiver = (
            next((other for other in later if other.agent == named), None)
            if named
            else next((other for other in later if other.dispatcher is turn), None)
            or next((other for other in later if tasks.get(turn) in scene.needs.get(tasks.get(other, ""), ())), None)
            or next((other for other in later if other.span.start_ns >= end_of(turn)), None)
        )
        statements = [said for value in fields.values() for said in statements_in(value)][:_MOST_ITEMS]
        constraints = declared_constraints(statements_in(fields.get("negative_constraints")))
        name = receiver.agent if receiver else named or (turn.dispatcher.agent if turn.dispatcher else "")
        summaries.append(Summary(note, turn, receiver, name, statements, constraints, Passage(written(content))))
    return summaries


def statements_in(value: Any) -> list[str]:
    """A field's entries. An object is one entry, made of its values."""
    items = value[:_MOST_ITEMS] if isinstance(value, list) else [value]
    said = (" ".join(map(written, item.values())) if isinstance(item, dict) else written(item) for item in items)
    return [statement for statement in said if statement.casefold() not in _NOTHING]


def marked_findings(summary: Summary) -> dict[str, str]:
    """What the sender's tools or its answer call a finding, a warning or severe, with the span that says so."""
    turn = summary.turn
    found: dict[str, str] = {}
    results = [(s.output, s.span) for s in turn.steps if s.kind is TOOL_STEP and s.error is None]
    for content, span in [*results, (turn.output, turn.span)]:
        if content and span.start_ns <= max(summary.note.time_ns, end_of(turn)):
            found |= {said: span.span_id for said in _findings_in(content) if said not in found}
        if len(found) >= _MOST_ITEMS:
            break
    return dict(list(found.items())[:_MOST_ITEMS])


def _findings_in(content: str) -> Iterator[str]:
    stack = [parsed(content)]
    for _ in range(_MOST_NODES):
        if not stack:
            return
        value = stack.pop()
        if isinstance(value, str):
            yield from _FINDING_LINE.findall(value[:MOST_SCANNED])
        elif isinstance(value, list):
            stack += value[_MOST_NODES::-1]
        elif isinstance(value, dict) and (severity := label(value, ("severity",)).lower()):
            rest = {key: item for key, item in value.items() if key != "severity"}
            yield from statements_in(rest) if severity in _SEVERE else ()
        elif isinstance(value, dict):
            for key, item in value.items():
                entries = item if isinstance(item, list) else [item]
                if _FINDING_KEY.fullmatch(key) and all(isinstance(entry, str) for entry in entries):
                    yield from statements_in(item)
                else:
                    stack.append(item)


def seen_by(turn: Turn) -> Passage:
    """Its task, and the prompt of its first model call."""
    first = next((step for step in turn.steps if step.kind is LLM_STEP), None)
    return Passage(turn.input, *(message.text for message in (first.prompt() if first else ())))
