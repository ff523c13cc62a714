"""Agents that went beyond what the contracts leave to them."""

from collections.abc import Iterator
from typing import Any

from attribution.analysis.contracts.contract import Fallback
from attribution.analysis.contracts.history import is_cut
from attribution.analysis.coordination.flags import Flag, FlagKind
from attribution.analysis.coordination.messages import Message
from attribution.analysis.coordination.sameness import Passage, agree, written
from attribution.analysis.dialects.values import label, mapping
from attribution.analysis.excerpts import excerpt, sentence
from attribution.analysis.findings import Check, ClauseState
from attribution.analysis.model import Role, Run, Turn

_MOST_COMPARED = 50


def clause_flags(checks: list[Check]) -> Iterator[Flag]:
    """Tools and budgets are clauses of a contract, so each of these flags is a violation too."""
    for check in checks:
        for clause in check.clauses:
            if clause.state is ClauseState.BROKEN and clause.name.startswith(("allowed_tools", "budgets")):
                turn, is_tool = check.turn, clause.name == "allowed_tools"
                yield Flag(
                    FlagKind.DISALLOWED_TOOL if is_tool else FlagKind.BUDGET_EXHAUSTED,
                    sentence(f"{turn.agent} broke {check.contract}: {clause.message}"),
                    [turn.agent],
                    {turn.span.span_id: clause.message},
                    turn,
                    clause.name,
                    contract_id=check.contract.id,
                )


def foreign_field_flags(run: Run, checks: list[Check], messages: list[Message]) -> Iterator[Flag]:
    """Only an owner that takes part in the run counts: elsewhere the same name may mean something else."""
    owners: dict[str, list[Check]] = {}
    for check in checks:
        for name in check.contract.owns:
            owners.setdefault(name, []).append(check)
    if not owners:
        return
    stated: dict[Turn | None, dict[str, Any]] = {turn: mapping(turn.output) for turn in run.turns}
    for message in messages:
        if not message.received and message.turn:
            facts = {label(fact, ("field",)): fact.get("value") for fact in message.facts}
            stated[message.turn] = facts | stated[message.turn]
    for name, owning in owners.items():
        entitled = {check.turn.agent for check in owning}
        entitled |= {step.worker for check in owning for step in check.contract.remedy if isinstance(step, Fallback)}
        values = {turn: value for turn in run.turns if (value := _at(stated[turn], name)) is not None}
        rightful = [value for turn, value in values.items() if turn.agent in entitled][-_MOST_COMPARED:]
        answers = [turn.output for turn in run.turns if turn.agent in entitled]
        # The value may have come from an answer that the trace does not show.
        if any(_hides_its_answer(turn) for turn in run.turns if turn.agent in entitled and turn not in values):
            continue
        for turn, value in values.items():
            if turn.agent in entitled or turn.role is Role.HUMAN or any(agree(value, own) for own in rightful):
                continue
            # Passing on what it was given is not setting it.
            if not Passage(turn.input, *answers[-_MOST_COMPARED:]).repeats(written(value)):
                yield _foreign_field(turn, name, excerpt(written(value), 80), owning[-1])


def _hides_its_answer(turn: Turn) -> bool:
    if turn.output is None:
        return turn.error is None and turn.stop is None
    return is_cut(turn.output)


def _at(fields: Any, path: str) -> Any:
    if path in fields:
        return fields[path]
    for key in path.split("."):
        fields = fields.get(key) if isinstance(fields, dict) else None
    return fields


def _foreign_field(turn: Turn, name: str, value: str, owner: Check) -> Flag:
    return Flag(
        FlagKind.FOREIGN_FIELD,
        f"{turn.agent} set {name} to {value}, but {owner.contract} gives that field to {owner.turn.agent}.",
        [turn.agent, owner.turn.agent],
        {turn.span.span_id: f"{name} = {value}", owner.turn.span.span_id: excerpt(owner.turn.output or "")},
        turn,
        name,
    )
