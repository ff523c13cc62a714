"""A passage is one text of a run: what it was given, what a tool returned or what an agent said."""

import re
from collections.abc import Hashable
from enum import StrEnum

from msgspec.structs import replace

from attribution.analysis.model import Step, Turn
from attribution.analysis.remembering import lazy
from attribution.analysis.text.context import is_bare_number
from attribution.analysis.text.matching import keys_of, same_value
from attribution.analysis.text.names import extract_names
from attribution.analysis.text.number_words import spelled_values
from attribution.analysis.text.values import Value, extract_values


class Voice(StrEnum):
    REQUEST = "request"
    CONTEXT = "context"  # Put in front of an agent by the application: instructions, history, a templated task.
    TOOL_RESULT = "tool_result"
    TASK = "task"  # What an agent handed to another.
    ARGUMENTS = "arguments"  # What an agent passed to a tool.
    REMARK = "remark"  # What a model said on the way to its answer.
    ANSWER = "answer"


REQUEST, CONTEXT, TOOL_RESULT, TASK, ARGUMENTS, REMARK, ANSWER = Voice  # As for `Kind`, faster than through the class.
_GIVEN = frozenset((REQUEST, CONTEXT, TOOL_RESULT))
_CALLS = frozenset((TASK, ARGUMENTS))
_ESCAPE = re.compile(r"\\+(?:u((?![dD][89a-fA-F])[0-9a-fA-F]{4})|[nrt])")


def unescaped(text: str) -> str:
    return _ESCAPE.sub(_meaning, text) if "\\" in text else text


def _meaning(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else "\n"


class Passage:
    def __init__(
        self,
        voice: Voice,
        text: str,
        span_id: str,
        time_ns: int,
        turn: Turn | None = None,
        step: Step | None = None,
        addressee: str = "",
    ) -> None:
        self.voice, self.span_id, self.time_ns = voice, span_id, time_ns
        self.text = unescaped(text)
        self.turn = turn
        self.step = step  # The tool that returned it, or the model call that wrote it.
        self.addressee = addressee  # The tool or agent that was called.
        self.given = voice in _GIVEN or turn is None  # No agent is responsible for it.
        self.is_call = voice in _CALLS
        self.order = -1
        self.twin: Passage | None = None  # The first passage with the same text.

    @lazy
    def values(self) -> list[Value]:
        """A twin's copies share their `notes`, so the surroundings are read only once."""
        return [replace(value) for value in self.twin.values] if self.twin else extract_values(self.text)

    @lazy
    def marked(self) -> list[Value]:
        """All values but bare numbers, which say too little to follow in a run that nobody doubts."""
        return [value for value in self.values if not is_bare_number(value)]

    @lazy
    def repeats(self) -> dict[Value, list[Value]]:
        """Caches each source value's repeats in this passage."""
        return {}

    @lazy
    def by_key(self) -> dict[Hashable, list[Value]]:
        found: dict[Hashable, list[Value]] = {}
        for value in self.values:
            for key in keys_of(value):
                found.setdefault(key, []).append(value)
        return found

    def holding(self, claim: Value) -> list[Value]:
        """The values here that the claim repeats: exactly or, failing that, rounded or converted."""
        return self.holding_exactly(claim) or [value for value in self.values if same_value(claim, value)]

    def holding_exactly(self, claim: Value) -> list[Value]:
        return [value for key in keys_of(claim) for value in self.by_key.get(key, ()) if same_value(claim, value)]

    @lazy
    def spelled(self) -> list[Value]:
        return spelled_values(self.text)

    @lazy
    def names(self) -> list[Value]:
        return extract_names(self.text, with_openers=True)

    @lazy
    def lowered(self) -> str:
        return self.text.lower()

    @lazy
    def unquoted(self) -> str:
        """For finding one text in another, which may hold it as a JSON string."""
        return self.text.replace('"', "").replace("\\", "")

    @property
    def is_error(self) -> bool:
        return self.voice is TOOL_RESULT and self.step is not None and self.step.error is not None
