"""The messages that agents recorded sending and receiving."""

from dataclasses import dataclass
from typing import Any

from attribution.analysis.coordination.marks import RECEIVED_EVENT, SENT_EVENT, Marks, Note, moment
from attribution.analysis.dialects.values import amount, label, mapping, mappings
from attribution.analysis.model import Turn
from attribution.analysis.text.words import name_key, without_ids


@dataclass(slots=True, eq=False)
class Message:
    span_id: str
    turn: Turn | None  # Where it was recorded.
    time_ns: int
    received: bool
    sender: str
    receiver: str
    task: str
    id: str
    version: float | None
    expires_ns: int | None
    fields: dict[str, Any]

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for a message and its receipts."""
        return (self.id,) if self.id else (name_key(self.sender), self.task, self.version)

    @property
    def facts(self) -> list[dict[str, Any]]:
        return mappings(self.fields.get("facts"))

    def __str__(self) -> str:
        return f"{self.sender}'s message" + (f" about {self.task}" if self.task else "")


def read_messages(marks: Marks) -> list[Message]:
    """In time order."""
    notes = (note for note in marks.notes if note.name in (SENT_EVENT, RECEIVED_EVENT))
    return [
        _message(note, fields, marks.owners.get(note.span_id))
        for note in notes
        if (fields := mapping(note.attributes.get("message")))
    ]


def _message(note: Note, fields: dict[str, Any], turn: Turn | None) -> Message:
    received, here = note.name == RECEIVED_EVENT, turn.agent if turn else ""
    addressee = without_ids(label(fields, ("receiver",)))
    return Message(
        note.span_id,
        turn,
        note.time_ns,
        received,
        sender=without_ids(label(fields, ("sender",))) or ("" if received else here) or "an unnamed agent",
        receiver=(here or addressee) if received else addressee,
        task=label(fields, ("task_id",)).strip(),
        id=label(fields, ("message_id",)),
        version=amount(label(fields, ("version",)).lstrip("vV")),
        expires_ns=moment(fields.get("expires_at")),
        fields=fields,
    )
