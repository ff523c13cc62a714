"""What a tool call does, as far as its name and its arguments say."""

from dataclasses import dataclass

from attribution.analysis.calls import COMMAND_KEYS, EFFECTS, READING, is_action, is_change, name_words, verb_in
from attribution.analysis.contracts.history import is_cut
from attribution.analysis.coordination.marks import is_true
from attribution.analysis.dialects.values import parsed
from attribution.analysis.model import Step, Turn
from attribution.analysis.text.lexicon import EVERY_LANGUAGE

_LONGEST_VALUE, _MOST_VALUES = 200, 200
_MOST_WORDS_IN_VALUE = 3


@dataclass(slots=True)
class Action:
    turn: Turn
    step: Step
    words: tuple[str, ...]  # Of the tool's name, and the first of a command that it runs.
    values: list[str]  # Its short arguments, in lower case. Longer prose only mentions things.

    @property
    def reads(self) -> bool:
        return verb_in(self.words) in READING

    @property
    def changes(self) -> bool:
        return is_change(verb_in(self.words))

    @property
    def lacks_arguments(self) -> bool:
        return self.step.arguments is None or is_cut(self.step.arguments)


def read_action(turn: Turn, step: Step) -> Action:
    words = name_words(step.name)
    values: list[str] = []
    stack: list[tuple[str, object]] = [("", parsed(step.arguments))]
    while stack and len(values) < _MOST_VALUES:
        key, value = stack.pop()
        if isinstance(value, dict):
            stack += value.items()
        elif isinstance(value, list):
            stack += [(key, item) for item in value[:_MOST_VALUES]]
        elif isinstance(value, str | int) and len(said := str(value).strip().casefold()) <= _LONGEST_VALUE:
            parts = said.split()
            if key in COMMAND_KEYS and parts:
                words += (parts[0],)
                values += [part.strip("'\";") for part in parts]
            elif 0 < len(parts) <= _MOST_WORDS_IN_VALUE:
                values.append(said)
    return Action(turn, step, words, values)


def has_side_effect(step: Step) -> bool:
    if (stated := step.span.attributes.get("tool.side_effect")) is not None:
        return is_true(stated)
    words = name_words(step.name)
    prepares = any(word in EVERY_LANGUAGE["tools.prepare"] for word in words)
    return not prepares and is_action(step) and any(word in EFFECTS for word in words)
