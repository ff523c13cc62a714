"""What may be quoted from a step, and whether a quote is in it."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from attribution.analysis.model import LLM_STEP, Run, Step, Turn
from ingest.values import storable

MAX_QUOTE_CHARS = 1000
# Anything shorter is in nearly every step.
MIN_QUOTE_CHARS = 3

Mask = Callable[[str], str]

_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
# What a careful copy may still lose: spacing, emphasis, the style of quotation marks, and JSON's escapes.
_LAYOUT = re.compile(r"""(?:\\[nrt]|[\s*`"'\\‘’“”])++""")


@dataclass(frozen=True, slots=True)
class Place:
    """A step or, with no step, a turn's own answer."""

    run: Run
    turn: Turn | None
    step: Step | None
    trace_id: str
    span_id: str

    @classmethod
    def of_step(cls, run: Run, turn: Turn | None, step: Step) -> "Place":
        return cls(run, turn, step, step.span.trace_id, step.span.span_id)

    @classmethod
    def of_answer(cls, run: Run, turn: Turn) -> "Place":
        return cls(run, turn, None, turn.span.trace_id, turn.span.span_id)

    @property
    def agent(self) -> str:
        return self.turn.agent if self.turn else self.run.workflow

    def text(self, mask: Mask = str) -> str:
        """The step's own calls and output. A model call's prompt is left out, since others wrote it."""
        step, turn = self.step, self.turn
        if step is None:
            parts = [turn.output, turn.error] if turn else []
            return "\n".join(legible(part, mask) for part in parts if part)
        calls = [(each.name, each.arguments) for each in step.requests]
        if step.kind is not LLM_STEP:
            calls = [(step.name, step.arguments or "")]
        called = [call_text(name, arguments, mask) for name, arguments in calls]
        said = [legible(part, mask) for part in (step.output, step.error) if part]
        return "\n".join(said + called if step.kind is LLM_STEP else called + said)


def places(run: Run) -> Iterator[Place]:
    for turn in run.turns:
        yield from (Place.of_step(run, turn, step) for step in turn.steps)
        yield Place.of_answer(run, turn)
    yield from (Place.of_step(run, None, step) for step in run.loose_steps)


def legible(text: str, mask: Mask) -> str:
    """Masks the text and decodes JSON's Unicode escapes, which cost tokens and which models quote as letters."""
    return _ESCAPES.sub(lambda escapes: storable(json.loads(f'"{escapes[0]}"')), mask(text))


def call_text(name: str, arguments: str, mask: Mask) -> str:
    return f"{mask(name)}({legible(arguments, mask)})"


def find_quote(quote: str, text: str) -> str | None:
    """The text's own spelling of the quote. Only layout and case may differ."""
    wanted, whole = bare(legible(quote, str).strip().strip("…").removesuffix("...")), bare(text)
    if not wanted or (len(wanted) < MIN_QUOTE_CHARS and wanted != whole) or (start := whole.find(wanted)) < 0:
        return None
    return text[_position(text, start) : _position(text, start + len(wanted) - 1) + 1]


def bare(text: str) -> str:
    # İ lowers to two characters, and Σ lowers differently by position. Either would upset the match.
    return _LAYOUT.sub("", text).replace("İ", "I").lower().replace("ς", "σ")


def _position(text: str, bare_position: int) -> int:
    position = bare_position
    for layout in _LAYOUT.finditer(text):
        if layout.start() > position:
            break
        position += len(layout[0])
    return position
