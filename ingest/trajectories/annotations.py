"""Converts a trajectory's annotations to the attributes and events that any run could have sent."""

from collections.abc import Iterator
from typing import Any

from ingest.json_text import text_or_json
from ingest.records import OUTCOME_EVENT, REVIEW_EVENT, Attributes, Event, Span, SpanEvent
from ingest.trajectories.names import COVERAGE_KEY, FLAG_EVENT, REVIEWED_KEY
from ingest.trajectories.shape import Annotations
from ingest.values import content_id

_SUBJECT_KEYS = ("subject", "subtask", "task", "task_id", "id")
_MESSAGE_KEYS = ("message", "description", "reason")


def annotate(root: Span, turns: list[Span], notes: Annotations) -> list[Event]:
    """Adds to `root` in place, and returns the standalone events."""
    if notes.coverage_map is not None:
        listed = {"gap": notes.gap_flags, "conflict": notes.conflict_flags}
        root.attributes[COVERAGE_KEY] = text_or_json(notes.coverage_map)
        root.attributes[REVIEWED_KEY] = [family for family, flags in listed.items() if flags is not None]
    root.events = [SpanEvent(FLAG_EVENT, root.end_ns, flag) for flag in _flags(notes)]
    said: list[tuple[Span, str, Attributes]] = []
    if notes.outcome:
        said.append((root, OUTCOME_EVENT, notes.outcome))
    if (named := notes.confirmed_root) and 0 <= named.position < len(turns):
        review = {"agreed": named.agreed, "source": named.source, "note": named.note}
        said.append((turns[named.position], REVIEW_EVENT, review))
    return [
        Event(root.trace_id, span.span_id, content_id(name, fields), name, root.end_ns, fields, None, root.resource)
        for span, name, fields in said
    ]


def _flags(notes: Annotations) -> Iterator[Attributes]:
    """An export lists every flag in `flags` and repeats some in other fields, so skip the repeats."""
    full = [_flag("", entry, notes) for entry in notes.flags or ()]
    yield from full
    known = {(flag["kind"], flag["subject"]) for flag in full}
    brief = [_flag("unclaimed_task", entry, notes) for entry in notes.gap_flags or ()]
    brief += [_flag("overlapping_claim", entry, notes) for entry in notes.conflict_flags or ()]
    brief += [_flag("goal_drift", "", notes)] if notes.goal_drift_detected else []
    yield from (flag for flag in brief if (flag["kind"], flag["subject"]) not in known)


def _flag(kind: str, entry: Any, notes: Annotations) -> Attributes:
    fields = entry if isinstance(entry, dict) else {"subject": entry}
    subject = _first(fields, _SUBJECT_KEYS)
    unread = text_or_json(entry) if kind and isinstance(entry, dict) and not subject else ""
    return {
        "kind": _first(fields, ("kind",)) or kind,
        "subject": subject,
        "message": _first(fields, _MESSAGE_KEYS) or unread,
        "agents": fields.get("agents") or (notes.coverage_map or {}).get(subject) or [],
    }


def _first(fields: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((text for key in keys if (text := text_or_json(fields.get(key)))), "")
