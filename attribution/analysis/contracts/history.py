"""A tool call as a conduct clause sees it: with the user's message, and the conversation's calls before it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from attribution.analysis.contracts.payloads import json_value, was_cut
from attribution.analysis.model import Step

CALL_FIELDS = ("tool", "args", "result", "failed")


class UnknownError(Exception):
    """A clause read something that is not known. The text says what, as a sentence."""


@dataclass(eq=False)
class Call:
    """Its content is parsed only when a clause reads it."""

    tool: str
    arguments: str | None  # None where it was not recorded.
    output: str | None = None
    failed: bool = False
    is_real: bool = True  # False for a turn that stands in for a call: what its `args` lack is unknown.

    @cached_property
    def args(self) -> Any:
        return _value(self.arguments, f"The arguments of {self.tool} were") if self.arguments != "" else {}

    @cached_property
    def result(self) -> Any:
        return None if self.output is None and self.failed else _value(self.output, f"The result of {self.tool} was")

    def __iter__(self) -> Iterator[str]:
        return iter(CALL_FIELDS)

    def __getitem__(self, key: Any) -> Any:
        if key not in CALL_FIELDS:
            raise KeyError(key)
        return getattr(self, key)


@dataclass(frozen=True, slots=True)
class History:
    calls: Sequence[Call]  # In order.
    gap: str = ""  # Why calls before these may be missing, as a sentence.
    sees: Callable[[str], bool] = bool  # Whether calls of this tool are recorded at all.


@dataclass(frozen=True, slots=True)
class Occasion:
    call: Call
    request: str | None  # None where it was not recorded whole.
    earlier: Callable[[], History]
    step: Step | None = None


def is_cut(text: str, longest: int = 0) -> bool:
    """Like `was_cut`, but prose that ends on a full sentence is taken to have a round length by chance."""
    may_go_on = text.startswith(("{", "[")) or not text.endswith(tuple(".!?。")) or text.endswith("...")
    return may_go_on and was_cut(text, longest)


def _value(text: str | None, subject: str) -> Any:
    if text is None:
        raise UnknownError(f"{subject} not recorded.")
    if is_cut(text):
        raise UnknownError(f"{subject} cut short in the recording.")
    return json_value(text)
