"""Proposes conduct clauses from the order in which good conversations call their tools."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from attribution.analysis.contracts.contract import ConductClause
from attribution.analysis.contracts.history import Call, Occasion, UnknownError
from attribution.analysis.contracts.inference import USUAL

# Fewer conversations than this share an order by chance.
MIN_CONVERSATIONS = 5
MOST_FOR_AN_ACTION, MOST_CLAUSES, MOST_EARLIER_CALLS = 2, 20, 200

_QUOTABLE_TOOL = re.compile(r"\w[\w.:/-]{0,59}", re.ASCII)
# Arguments that name the thing which a call is about.
_ARGUMENT = re.compile(r"id|path|[a-zA-Z]\w{0,30}(?:_id|Id|ID|_number|Number|_path|Path)", re.ASCII)

# An earlier tool, and the id argument that its call shared with the action, or "" for any call of it.
Forerunner = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Sighting:
    """One action, and what came before it."""

    conversation: Hashable
    tool: str
    forerunners: frozenset[Forerunner]


def sighting(conversation: Hashable, occasion: Occasion) -> Sighting | None:
    """None where earlier calls may be missing."""
    history, ids = occasion.earlier(), _ids(occasion.call)
    forerunners = set()
    for call in history.calls[-MOST_EARLIER_CALLS:]:
        shared = (name for name, value in _ids(call).items() if ids.get(name) == value) if ids else ()
        forerunners |= {(call.tool, name) for name in ("", *shared)}
    return None if history.gap else Sighting(conversation, occasion.call.tool, frozenset(forerunners))


def usual_orderings(sightings: Collection[Sighting]) -> list[ConductClause]:
    """One clause for each look-up that nearly always precedes some actions, covering all of those actions."""
    actions: dict[Forerunner, list[str]] = defaultdict(list)
    evidence: dict[Forerunner, list[str]] = defaultdict(list)
    by_tool: dict[str, dict[Hashable, frozenset[Forerunner]]] = defaultdict(dict)
    for seen in sightings:
        # A conversation keeps an order only if each of its calls does.
        of_tool = by_tool[seen.tool]
        of_tool[seen.conversation] = of_tool.get(seen.conversation, seen.forerunners) & seen.forerunners
    for tool, conversations in sorted(by_tool.items()):
        for forerunner, times in list(_usual(conversations.values(), by_tool.keys()))[:MOST_FOR_AN_ACTION]:
            if _QUOTABLE_TOOL.fullmatch(tool):
                actions[forerunner].append(tool)
                evidence[forerunner].append(f"{tool} in {times} of {len(conversations)}")
    return [_clause(*key, tools[:MOST_CLAUSES], evidence[key]) for key, tools in actions.items()][:MOST_CLAUSES]


def _usual(
    conversations: Collection[frozenset[Forerunner]], actions: Collection[str]
) -> Iterator[tuple[Forerunner, int]]:
    """The usual forerunners, one for each tool, preferring those that share an id with the action."""
    counts = Counter(forerunner for forerunners in conversations for forerunner in forerunners)
    least, given = max(MIN_CONVERSATIONS, USUAL * len(conversations)), set(actions)
    for (tool, name), times in sorted(counts.items(), key=lambda pair: (not pair[0][1], -pair[1], pair[0])):
        if times >= least and tool not in given and _QUOTABLE_TOOL.fullmatch(tool):
            given.add(tool)
            yield (tool, name), times


def _clause(tool: str, argument: str, actions: list[str], evidence: list[str]) -> ConductClause:
    same = f", {argument}=args.{argument}" if argument else ""
    return ConductClause(
        name=re.sub(r"[\W_]+", "-", f"{tool} {argument and 'for the same '}{argument} first")[:100],
        tool=actions,
        description=f"In good conversations it came before {', '.join(evidence[:5])}.",
        require=f'last("{tool}"{same}) != null',
    )


def _ids(call: Call) -> dict[str, Any]:
    with suppress(UnknownError):
        if isinstance(call.args, dict):
            return {name: value for name, value in call.args.items() if _ARGUMENT.fullmatch(name) and value}
    return {}
