"""Facts that disagree: both sides, which one the run used, and which should win. Never a vote."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from attribution.analysis.coordination.constraints import constraints_in
from attribution.analysis.coordination.flags import Disagreement, Flag, FlagKind, Side
from attribution.analysis.coordination.marks import end_of, moment
from attribution.analysis.coordination.messages import Message
from attribution.analysis.coordination.phrases import listed
from attribution.analysis.coordination.sameness import Passage, agree, written
from attribution.analysis.coordination.scene import Scene
from attribution.analysis.dialects.values import label
from attribution.analysis.excerpts import excerpt
from attribution.analysis.model import TOOL_STEP, Role
from attribution.analysis.text.words import name_key

_MOST_SIDES, _MOST_DISAGREEMENTS = 12, 20
# Facts stamped this close together were read at the same time, by different clocks.
_SAME_TIME_NS = 10**9
_SETS_GOAL = re.compile(r"goal|constraint|requirement", re.IGNORECASE)
_HEARSAY = re.compile(r"cache|estimat|guess|memory|assum|infer|\bllm\b|\bmodel\b", re.IGNORECASE)


@dataclass(slots=True, eq=False)
class Fact:
    field: str
    scope: str
    value: Any
    message: Message
    side: Side


def fact_flags(scene: Scene) -> Iterator[Flag]:
    disputed = filter(None, map(_disputed, _standing_facts(scene)))
    for facts in islice(disputed, _MOST_DISAGREEMENTS):
        _mark_used(scene, facts)
        yield _flag(scene, facts)


def _standing_facts(scene: Scene) -> Iterator[list[Fact]]:
    """By field and scope. An agent's newer message corrects its older ones."""
    groups: dict[tuple[str, str], dict[str, list[Fact]]] = {}
    for message in scene.messages:
        for fields in message.facts:
            if fact := _fact(message, fields):
                by_sender = groups.setdefault((fact.field.casefold(), fact.scope.casefold()), {})
                said = by_sender.setdefault(name_key(message.sender), [])
                if said and said[0].message is message:
                    # Several values from one source, in one message, are a list and no dispute.
                    said += [fact] if all(f.side.source != fact.side.source for f in said[:_MOST_SIDES]) else []
                elif not said or _supersedes(message, said[0].message):
                    said[:] = [fact]
    for by_sender in groups.values():
        yield [fact for said in by_sender.values() for fact in said]


def _supersedes(message: Message, earlier: Message) -> bool:
    is_its_receipt = message.received and message.identity == earlier.identity
    return not is_its_receipt and (message.version or 0) >= (earlier.version or 0)


def _fact(message: Message, fields: dict[str, Any]) -> Fact | None:
    name, value = label(fields, ("field",)).strip(), fields.get("value")
    if not name or value is None:
        return None
    stated_ns = moment(fields.get("timestamp")) or message.time_ns
    source = label(fields, ("source",))
    side = Side(message.sender, excerpt(written(value), 120), source, message.version, stated_ns, message.span_id)
    return Fact(name, written(fields.get("scope")), value, message, side)


def _disputed(facts: list[Fact]) -> list[Fact]:
    """The facts to show, including at least one that disagrees. Empty when all agree."""
    dissenter = next((fact for fact in facts[1:] if not agree(fact.value, facts[0].value)), None)
    return list(dict.fromkeys([*facts[:_MOST_SIDES], dissenter])) if dissenter else []


def _mark_used(scene: Scene, facts: list[Fact]) -> None:
    """Marks the side that the run used, judging by its result, or else by what other agents did afterwards."""
    senders, since_ns = {fact.message.turn for fact in facts}, min(fact.message.time_ns for fact in facts)
    later = [turn for turn in scene.run.turns if turn not in senders and end_of(turn) >= since_ns][-_MOST_SIDES:]
    calls = [s.arguments for t in later for s in t.steps if s.kind is TOOL_STEP and s.span.start_ns >= since_ns]
    for texts in ([scene.run.result], [*calls, *(turn.output for turn in later)], [turn.input for turn in later]):
        passage = Passage(*texts)
        used = [fact for fact in facts if passage.repeats(fact.side.value)]
        if used and all(agree(fact.value, used[0].value) for fact in used):
            for fact in used:
                fact.side.used = True
            return


def _is_confirmed(scene: Scene, fact: Fact) -> bool:
    """A goal or a constraint, stated by a planner or a person."""
    turns = scene.marks.turns_of.get(name_key(fact.message.sender))
    has_say = bool(turns and turns[0].role in (Role.PLANNER, Role.HUMAN))
    return has_say and bool(_SETS_GOAL.search(label(fact.message.fields, ("message_type",))))


def _authority(scene: Scene, fact: Fact) -> tuple[int, ...]:
    source, sender, ranked = fact.side.source.casefold(), name_key(fact.side.agent), scene.rules.sources
    owns = any(name_key(check.turn.agent) == sender and fact.field in check.contract.owns for check in scene.checks)
    is_outside = bool(source) and name_key(source) not in (sender, *scene.marks.turns_of)
    rank = len(ranked) - ranked.index(source) if source in ranked else 0
    return _is_confirmed(scene, fact), rank, owns, is_outside and not _HEARSAY.search(source)


def _settle(scene: Scene, facts: list[Fact]) -> tuple[str, str]:
    """Applies each rule in turn, keeping the best sides, until they agree. Returns the rule and the reason."""
    forbidden = constraints_in(scene.run.request)

    def is_live(fact: Fact) -> bool:
        return fact.message.expires_ns is None or fact.message.expires_ns >= scene.run.end_ns

    def freshness(fact: Fact) -> tuple[bool, bool]:
        newest = max(other.side.stated_ns for other in left if is_live(other) == is_live(fact))
        return is_live(fact), newest - fact.side.stated_ns < _SAME_TIME_NS

    rules: list[tuple[str, Callable[[Fact], Any], str]] = [
        ("authority", lambda fact: _authority(scene, fact), "its source has more authority"),
        ("freshness", freshness, "it is fresher"),
        ("scope", lambda fact: fact.message.task in scene.planned, "only it comes from a subtask of this plan"),
        ("version", lambda fact: fact.side.version or 0, "its version is higher"),
        ("constraints", lambda f: not any(c.names(f.side.value) for c in forbidden), "only it keeps the constraints"),
    ]
    left = facts
    for rule, merit, reason in rules:
        merits = [merit(fact) for fact in left]
        left = [fact for fact, earned in zip(left, merits, strict=True) if earned == max(merits)]
        if all(agree(fact.value, left[0].value) for fact in left):
            for fact in left:
                fact.side.wins = True
            return rule, f"{left[0].side.value} should win, because {reason}"
    return "human", "no rule separates them, so a person must decide"


def _flag(scene: Scene, facts: list[Fact]) -> Flag:
    rule, reason = _settle(scene, facts)
    first, sides = facts[0], [fact.side for fact in facts]
    winner = next((fact for fact in facts if fact.side.wins), None)
    loser = next((fact for fact in reversed(facts) if not winner or not agree(fact.value, winner.value)), first)
    subject = first.field + (f" for {first.scope}" if first.scope else "")
    if winner and _is_confirmed(scene, winner):
        kind = FlagKind.GOAL_CONFLICT
        said = f"{loser.side.agent} set {subject} to {loser.side.value}"
        message = f"{said}, though {winner.side.agent} had confirmed {winner.side.value}."
    else:
        kind = FlagKind.FACT_CONFLICT
        used = next((f"the run used {side.value}; " for side in sides if side.used), "")
        message = f"On {subject}, {listed(f'{side.agent} says {side.value}' for side in sides)}; {used}{reason}."
    return Flag(
        kind,
        message,
        [loser.side.agent, *(side.agent for side in sides)],
        {side.span_id: f"{first.field} = {side.value}" for side in sides},
        None if loser.message.received else loser.message.turn,
        first.field,
        disagreement=Disagreement(first.field, first.scope, sides, rule, reason),
    )
