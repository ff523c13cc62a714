"""Turns what an agent knew at a call or an answer into candidate conditions for a guard."""

import json
import keyword
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from attribution.analysis.contracts.history import Call, History, UnknownError

Facts = dict[str, Any]  # Keyed by the expression that reads the value.
CALLED = object()
# A value that fewer conversations have may be one customer's own.
MIN_CONVERSATIONS = 3
_MOST_CALLS, _MOST_FIELDS, _DEEPEST, _MOST_LIMITS = 30, 40, 2, 12
_CATEGORY = re.compile(r"[^\W\d][^\d@\[\n]{0,29}")
_IDENTIFIER = re.compile(r"(?:^id|_id|Id|ID|[nN]umber|[pP]ath|_?zip)$")


@dataclass(frozen=True, slots=True)
class Moment:
    conversation: int
    facts: Facts
    answer: str = ""


@dataclass(frozen=True, slots=True)
class Condition:
    holds: str
    fails: str  # Its negation.
    moments: frozenset[int]
    cost: float = 0.02  # What it must add to a guard's merit to be worth having.


def fields_of(path: str, value: Any, depth: int = 0) -> Facts:
    if not isinstance(value, dict):
        is_plain = isinstance(value, int | float) or (isinstance(value, str) and _CATEGORY.fullmatch(value))
        return {path: value} if is_plain and depth and not _IDENTIFIER.search(path.rpartition(".")[2]) else {}
    names = [name for name in value if _is_name(name)][:_MOST_FIELDS] if depth < _DEEPEST else []
    return {inner: one for name in names for inner, one in fields_of(f"{path}.{name}", value[name], depth + 1).items()}


def facts_before(history: History, call: Call | None = None) -> Facts:
    """Each tool's latest result. For a call, also its arguments and the latest results about the same ids."""
    given = _arguments(call) if call else {}
    ids = {name: value for name, value in given.items() if _is_name(name) and _IDENTIFIER.search(name)}
    latest: dict[str, Call] = {}
    for earlier in history.calls[-_MOST_CALLS:]:
        tool = _literal(earlier.tool)
        latest[f"last({tool})"] = earlier
        for name in (name for name, value in ids.items() if _arguments(earlier).get(name) == value):
            latest[f"last({tool}, {name}=args.{name})"] = earlier
    facts = fields_of("args", given)
    for path, earlier in latest.items():
        facts[path] = CALLED
        with suppress(UnknownError):
            facts |= fields_of(f"{path}.result", earlier.result)
    return facts


def conditions(moments: Sequence[Moment], faulty: frozenset[int]) -> Iterator[Condition]:
    """The conditions that hold at some of the `faulty` moments."""
    values: dict[str, dict[int, Any]] = defaultdict(dict)
    for place, moment in enumerate(moments):
        for path, value in moment.facts.items():
            values[path][place] = value
    for path, held in sorted(values.items()):
        yield from (found for found in _on_path(path, held, moments, faulty) if not faulty.isdisjoint(found.moments))


def _on_path(path: str, held: dict[int, Any], moments: Sequence[Moment], faulty: frozenset[int]) -> Iterator[Condition]:
    # Prefer a result about the same id to the tool's latest result about anything.
    cost = 0.01 if "=args." in path else 0.02
    if CALLED in held.values():
        yield Condition(f"{path} != null", f"{path} == null", frozenset(held), 2 * cost)
        yield Condition(f"{path} == null", f"{path} != null", frozenset(range(len(moments))).difference(held), cost)
        return
    seen = [value for place, value in held.items() if place in faulty]
    for value in sorted({value for value in seen if isinstance(value, str | bool)}, key=str):
        same = frozenset(place for place, other in held.items() if other == value and type(other) is type(value))
        if isinstance(value, bool) or len({moments[place].conversation for place in same}) >= MIN_CONVERSATIONS:
            yield Condition(f"{path} == {_literal(value)}", f"{path} != {_literal(value)}", same, cost)
    numbers = {place: value for place, value in held.items() if type(value) in (int, float)}
    limits = sorted(value for place, value in numbers.items() if place in faulty)
    # With only a few examples, some limit would always fit by chance.
    if len(limits) > MIN_CONVERSATIONS:
        for limit in sorted({*limits[:: len(limits) // _MOST_LIMITS + 1], limits[-1]}):
            above = frozenset(place for place, value in numbers.items() if value >= limit)
            below = frozenset(place for place, value in numbers.items() if value <= limit)
            yield Condition(f"{path} >= {limit}", f"{path} < {limit}", above, 0.12)
            yield Condition(f"{path} <= {limit}", f"{path} > {limit}", below, 0.12)


def _arguments(call: Call) -> dict[str, Any]:
    with suppress(UnknownError):
        if isinstance(call.args, dict):
            return call.args
    return {}


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
