"""A failing turn as a test: what led up to it, and what the agent must do this time."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from attribution.analysis.contracts.contract import Schema
from attribution.analysis.contracts.evidence import states
from attribution.analysis.contracts.history import is_cut
from attribution.analysis.contracts.masks import MaskedError, may_equal
from attribution.analysis.contracts.payloads import ABSENT, TooCostlyError, field_at, payload
from attribution.analysis.contracts.problems import dotted, shown
from attribution.analysis.contracts.schemas import Validator
from attribution.analysis.guards.guard import Guard
from attribution.analysis.model import Step
from attribution.contract_tests.suites.expectations import is_only_denied, unmet
from ingest.json_text import json_or_text


def answer_in(output: str, schema: Schema | None = None) -> Any:
    """The answer without its envelope, since a trace and a live reply may wrap it differently."""
    return payload(output, schema or {"properties": {}})


class WrongValue(Struct, frozen=True):
    value: Any
    field: str = ""  # Empty for anywhere in the answer.

    def __str__(self) -> str:
        return f"{shown(self.value)}{self.field and ' as '}{self.field}"

    def is_in(self, answer: Any) -> bool:
        if not self.field:
            is_wording = (
                isinstance(self.value, str) and isinstance(answer, str) and not any(map(str.isdigit, self.value))
            )
            return states(answer, self.value) and not (is_wording and is_only_denied(self.value, answer))
        # Both ways round, so that "not paid" is not taken for "paid".
        place = field_at(answer, self.field)
        return place is not ABSENT and states(place, self.value) and states(self.value, place)


class RecordedCall(Struct, frozen=True):
    tool: str
    arguments: Any
    result: str | None  # None where it was not recorded.
    failed: bool = False


class WrongCall(Struct, frozen=True):
    tool: str
    arguments: Any  # None where they were not recorded.

    def __str__(self) -> str:
        return self.tool if self.arguments is None else f"{self.tool} with {shown(self.arguments)}"

    @classmethod
    def of(cls, step: Step) -> "WrongCall":
        return cls(step.name, None if step.arguments is None else json_or_text(step.arguments or "{}"))

    def may_be(self, step: Step) -> bool:
        """Whether the recording leaves open that the step is this call."""
        if step.name != self.tool:
            return False
        made = self.of(step).arguments
        return _is_unknown(self.arguments) or _is_unknown(made) or may_equal(self.arguments, made)


def _is_unknown(arguments: Any) -> bool:
    return arguments is None or (isinstance(arguments, str) and is_cut(arguments))


class Case(Struct, frozen=True, forbid_unknown_fields=True):
    """The worker's contract applies to the answer as well."""

    input: Any
    wrong_values: list[WrongValue] = []
    needed: Schema | None = None  # What the next worker's precondition asks of the answer.
    history: list[dict[str, Any]] = []  # The messages before the input, in OpenAI's chat format.
    calls: list[RecordedCall] = []  # The conversation's tool calls, up to the end of the turn.
    bad_answer: str | None = None
    expected: str = ""
    wrong_calls: list[WrongCall] = []
    guards: list[Guard] = []
    contract: str = ""  # The contract that the turn broke.
    needs_traces: bool = False  # The fault cannot be seen in a reply alone.

    @property
    def rests_on_contract(self) -> bool:
        """Whether its own checks would pass the bad answer."""
        return bool(self.contract) and self.bad_answer is not None and not any(self.faults(self.bad_answer))

    def faults(self, output: str, is_recorded: bool = False) -> Iterator[str]:
        """The faults that show in the answer alone. A recorded one may have had what is cut or masked in it."""
        if not output.strip():
            yield "the answer is empty"
            return
        answer = answer_in(output, self.needed)
        for wrong in self.wrong_values:
            if wrong.is_in(answer):
                yield f"{wrong.field or 'the answer'} has {shown(wrong.value)} again, as in the incident"
        if is_recorded and is_cut(output):
            return
        yield from unmet(self.expected, output, is_recorded)
        try:
            for path, reason in Validator(self.needed).errors(answer, is_recorded) if self.needed else ():
                yield f"the next worker would refuse {dotted(path) or 'the answer'}: {reason}"
        except MaskedError:
            return
        except TooCostlyError:
            yield "the answer is too large to check"


class Replay(Struct, frozen=True):
    """A saved case, as the server lists it and as a line of a set."""

    id: int
    name: str
    worker: str
    case: Case
