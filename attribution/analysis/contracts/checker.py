"""Checks one contract's clauses against plain input, output, tool calls and figures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from attribution.analysis.contracts.conduct import Conduct
from attribution.analysis.contracts.contract import Contract, Schema
from attribution.analysis.contracts.evidence import evidence_clauses
from attribution.analysis.contracts.expressions import Evaluator, MissingFieldError
from attribution.analysis.contracts.invariants import Invariant
from attribution.analysis.contracts.masks import MaskedError
from attribution.analysis.contracts.payloads import (
    ABSENT,
    TooCostlyError,
    field_at,
    is_masked,
    is_part_of,
    payload,
    was_cut,
)
from attribution.analysis.contracts.problems import dotted, shown
from attribution.analysis.contracts.schemas import Validator
from attribution.analysis.contracts.work import Work
from attribution.analysis.findings import Clause, ClauseState, ViolationType
from ingest.masking.masker import MASK
from ingest.values import shortened

KEPT, BROKEN, UNCHECKED = ClauseState.KEPT, ClauseState.BROKEN, ClauseState.UNCHECKED
BUDGET_UNITS = {
    "latency_ms": "ms",
    "tokens": "tokens",
    "model_calls": "model calls",
    "tool_calls": "tool calls",
    "calls": "calls",
}
ERRORS_IN_MESSAGE = 3

_MASKED = "The value was masked."
_NOT_ENDED = "The turn has not ended."
_TOO_COSTLY = "The content is too large or too deeply nested to check."

# A clause's state, then its message and fields where it has them.
_Finding = tuple[ClauseState] | tuple[ClauseState, str] | tuple[ClauseState, str, tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class _Side:
    name: str
    value: Any = ABSENT
    why_absent: str = ""
    may_be_masked: bool = False

    @classmethod
    def read(cls, name: str, text: str | None, schema: Schema | None, may_be_masked: bool = False) -> "_Side":
        if text is None:
            return cls(name, why_absent=f"The {name} was not recorded.")
        if was_cut(text):
            return cls(name, why_absent=f"The {name} was cut short when it was recorded.")
        return cls(name, payload(text, schema), may_be_masked=may_be_masked and MASK.search(text) is not None)


class Checker:
    """Compiles a contract once. Safe to share between threads."""

    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        self._input = Validator(contract.input_schema) if contract.input_schema else None
        self._output = Validator(contract.output_schema) if contract.output_schema else None
        self._invariants = [Invariant(expression) for expression in contract.invariants]
        self.conduct = Conduct(contract.conduct)
        self._limits = contract.limits
        self._needs_input = bool(contract.precondition or self._invariants)

    def before(self, text: str | None) -> list[Clause]:
        """The precondition alone, for use before the worker is called."""
        return list(self._precondition(_Side.read("input", text, self.contract.input_schema)))

    def check(self, work: Work) -> list[Clause]:
        contract = self.contract
        given = _Side.read(
            "input", work.input if self._needs_input else None, contract.input_schema, work.may_be_masked
        )
        # What an unfinished turn has said so far may not be its answer.
        answer = (
            _Side.read("output", work.output, contract.output_schema, work.may_be_masked)
            if work.ended
            else _Side("output", ABSENT, _NOT_ENDED)
        )
        clauses = list(self._precondition(given))
        bad_input = any(clause.state is BROKEN for clause in clauses)
        clauses += [
            Clause(name, ViolationType.OBLIGATION_FAIL, *finding)
            for name, finding in self._obligation(work, given, answer, bad_input)
        ]
        for index, required in enumerate(contract.evidence):
            clauses += evidence_clauses(f"evidence[{index}]", required, work, answer.value)
        return clauses + self.conduct.check(work) if contract.conduct else clauses

    def _precondition(self, given: _Side) -> Iterator[Clause]:
        kind = ViolationType.PRECONDITION_FAIL
        if self._input:
            yield Clause("precondition.schema", kind, *_against(self._input, given))
        if accepted := self.contract.accepts_schema_versions:
            yield Clause("precondition.accepts_schema_versions", kind, *_schema_version(accepted, given))

    def _obligation(self, work: Work, given: _Side, answer: _Side, bad_input: bool) -> Iterator[tuple[str, _Finding]]:
        if self._output and work.error is not None and work.ended and not work.output:
            yield "obligation.schema", (BROKEN, f"the turn failed with no answer: {shortened(work.error, 160)}")
        elif self._output:
            yield "obligation.schema", _against(self._output, answer)
        for index, invariant in enumerate(self._invariants):
            yield f"obligation.invariants[{index}]", _invariant(invariant, given, answer, bad_input)
        for budget, limit in self._limits.items():
            yield f"budgets.{budget}", _budget(budget, limit, work)
        if self.contract.allowed_tools is not None:
            allowed = {*self.contract.allowed_tools, *(required.tool for required in self.contract.evidence)}
            yield "allowed_tools", _tools(allowed, work)


def _against(validator: Validator, side: _Side) -> _Finding:
    if side.value is ABSENT:
        return UNCHECKED, side.why_absent
    try:
        errors = validator.errors(side.value, side.may_be_masked)
    except TooCostlyError:
        return UNCHECKED, _TOO_COSTLY
    except MaskedError:
        return UNCHECKED, _MASKED
    if not errors:
        return (KEPT,)
    reasons = [_about(shortened(dotted(path), 100) or f"the {side.name}", reason) for path, reason in errors]
    more = [f"and {len(reasons) - ERRORS_IN_MESSAGE} more"] if len(reasons) > ERRORS_IN_MESSAGE else []
    # Drop list indexes, so that the same field in many items counts once.
    fields = (shortened(re.sub(r"\[\d+\]", "[]", dotted(path)), 200) for path, _ in errors if path)
    return BROKEN, "; ".join(reasons[:ERRORS_IN_MESSAGE] + more), tuple(dict.fromkeys(fields))


def _about(subject: str, reason: str) -> str:
    return f"{subject} {reason.removeprefix('it ')}" if reason.startswith("it ") else f"{subject}: {reason}"


def _schema_version(accepted: list[str], given: _Side) -> _Finding:
    version = field_at(given.value, "schema_version")
    if version is ABSENT or version is None:
        return UNCHECKED, given.why_absent or "The input names no schema_version."
    if str(version) in accepted:
        return (KEPT,)
    if given.may_be_masked and is_masked(version):
        return UNCHECKED, _MASKED
    return BROKEN, f"schema_version is {shown(version)}, not one of {', '.join(accepted)}", ("schema_version",)


def _invariant(invariant: Invariant, given: _Side, answer: _Side, bad_input: bool) -> _Finding:
    for side in (given, answer):
        if side.name in invariant.sides and side.value is ABSENT:
            return UNCHECKED, side.why_absent
    if bad_input and "input" in invariant.sides:
        return UNCHECKED, "The input broke the precondition."
    sides = {"input": given.value, "output": answer.value}
    evaluator = Evaluator(sides, given.may_be_masked or answer.may_be_masked)
    try:
        if evaluator.holds(invariant.tree):
            return (KEPT,)
        values = ((path, field_at(sides, path)) for path in invariant.paths[:4])
        reason = ", ".join(f"{path} is {shown(value)}" for path, value in values if value is not ABSENT)
    except TooCostlyError:
        return UNCHECKED, _TOO_COSTLY
    except MaskedError:
        return UNCHECKED, _MASKED
    except MissingFieldError as error:
        # A loop's variable does not say which side its item came from.
        if str(error).startswith("input") or is_part_of(error.holder, given.value):
            return UNCHECKED, f"There is no {error} in the input."
        reason = f"there is no {error}"
    except TypeError as error:
        reason = shortened(str(error), 120)
    if evaluator.read_a_mask:
        return UNCHECKED, _MASKED
    if invariant.trips_on_input(sides):
        return UNCHECKED, f"The input does not fit the expression: {reason}."
    fields = tuple(path.removeprefix("output.") for path in invariant.paths if path.startswith("output."))
    return BROKEN, f"{shortened(invariant.expression, 160)} does not hold{': ' * bool(reason)}{reason}", fields


def _budget(budget: str, limit: float, work: Work) -> _Finding:
    spent = work.spent(budget)
    if spent is None:
        return UNCHECKED, "The figure was not recorded."
    if spent > limit:
        return BROKEN, f"the turn took {round(spent, 1):,.12g} {BUDGET_UNITS[budget]}, over the budget of {limit:,.12g}"
    if budget == "tokens" and work.uncounted:
        return UNCHECKED, "Not every model call reported its tokens."
    if budget == "tool_calls" and work.untraced:
        return UNCHECKED, "Tool calls were not recorded."
    if budget == "calls" and work.model_calls is None:
        return UNCHECKED, "Model calls were not recorded."
    return (KEPT,) if work.ended else (UNCHECKED, _NOT_ENDED)


def _tools(allowed: set[str], work: Work) -> _Finding:
    if work.tool_calls is None or work.untraced:
        return UNCHECKED, "Tool calls were not recorded."
    if others := sorted({call.name for call in work.tool_calls} - allowed):
        return BROKEN, f"the turn called {shortened(', '.join(others), 160)}, which the contract does not allow"
    return (KEPT,) if work.ended else (UNCHECKED, _NOT_ENDED)
