"""The subschemas of a JSON Schema, and a bound on the work of validating against them.

References can make that work exponential, in the schema's size or in the value's depth, and a validator that has
started cannot be stopped. So the work is bounded beforehand.
"""

import math
import re
from collections.abc import Iterable, Iterator
from graphlib import TopologicalSorter
from typing import Any
from urllib.parse import unquote

from attribution.analysis.contracts.contract import Schema
from attribution.analysis.contracts.problems import Path

MAX_VALUE_DEPTH = 48

# Keywords whose subschemas apply to the same value, to one child each, to any child, or only through a reference.
SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies")
ONE_CHILD = ("properties", "additionalProperties", "items", "prefixItems", "additionalItems")
ANY_CHILD = ("patternProperties", "propertyNames", "contains", "unevaluatedProperties", "unevaluatedItems")
HELD = ("$defs", "definitions", "contentSchema")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_REPEAT = re.compile(r"[{,]([1-9][0-9]{0,5}),?}")
_MOST_REPEATS = 2000

Nodes = dict[Path, Schema]
Edges = dict[Path, list[Path]]


def subschemas(schema: Schema) -> Nodes:
    nodes: Nodes = {}
    waiting: list[tuple[Path, Schema]] = [((), schema)]
    for path, node in waiting:
        nodes[path] = node
        waiting += _below(path, node, SAME_VALUE + ONE_CHILD + ANY_CHILD + HELD)
    return nodes


def target_of(reference: Any, schema: Schema) -> tuple[Path, Any] | None:
    """Where a JSON pointer into this same schema leads."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    path: Path = ()
    value: Any = schema
    for part in unquote(reference).split("/")[1:]:
        key = int(part) if isinstance(value, list) and part.isdecimal() else part.replace("~1", "/").replace("~0", "~")
        try:
            path, value = (*path, key), value[key]
        except (LookupError, TypeError):
            return None
    return path, value


def stacking(nodes: Nodes) -> int:
    """The longest chain of subschemas that apply to one value. Each takes a frame of the validator's native stack.

    Raises graphlib.CycleError where references lead back to the same schema for the same value.
    """
    same = same_value(nodes)
    lengths: dict[Path, int] = {}
    for path in TopologicalSorter(same).static_order():
        lengths[path] = 1 + max((lengths[at] for at in same[path]), default=0)
    return max(lengths.values())


def work_by_depth(nodes: Nodes) -> list[int]:
    """For each depth of a value, the most subschemas applied along one path into it. The last holds for any deeper."""
    same, own = same_value(nodes), {path: _own_work(node) for path, node in nodes.items()}
    one, any_ = _edges(nodes, ONE_CHILD), _edges(nodes, ANY_CHILD)
    order = list(TopologicalSorter(same).static_order())
    by_depth: list[int] = []
    shallower = dict.fromkeys(nodes, 0)
    for _ in range(MAX_VALUE_DEPTH + 1):
        work: dict[Path, int] = {}
        for path in order:
            node = nodes[path]
            children = max((shallower[at] for at in one[path]), default=0) + sum(shallower[at] for at in any_[path])
            applied = sum(work[at] for at in same[path]) + children
            # Finding what was left unevaluated applies the other keywords again.
            repeats = 2 if "unevaluatedProperties" in node or "unevaluatedItems" in node else 1
            work[path] = own[path] + repeats * applied
        by_depth.append(work[()])
        if work == shallower:
            break
        shallower = work
    return by_depth


def applications(nodes: Nodes, same: Edges, value: Any, start: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each subschema with each part of the value to which it may apply, whichever alternatives hold."""
    waiting = [(value, {start})]
    for part, paths in waiting:
        for path in (applied := list(paths)):
            yield path, part
            applied += [at for at in same[path] if at not in applied]
        for key, inner in part.items() if isinstance(part, dict) else enumerate(part) if isinstance(part, list) else ():
            if below := {at for path in applied for at in _for_child(path, nodes[path], key) if at in nodes}:
                waiting.append((inner, below))


def conditions_on(nodes: Nodes, route: Iterable[str | int]) -> Iterator[Path]:
    """The `if` of each `then` and `else` on a validator's way through the schema."""
    path: Path = ()
    for key in route:
        if key in ("then", "else") and path in nodes:
            yield *path, "if"
        target = target_of(nodes[path].get("$ref"), nodes[()]) if key == "$ref" and path in nodes else None
        path = target[0] if target else (*path, key)


def _for_child(path: Path, node: Schema, key: str | int) -> list[Path]:
    if isinstance(key, str):
        named: list[Path] = [("properties", key)] if key in node.get("properties", ()) else []
        patterned = [("patternProperties", pattern) for pattern in node.get("patternProperties", ())]
        ends: list[Path] = [*(named or [("additionalProperties",), ("unevaluatedProperties",)]), *patterned]
    else:
        listing = "items" if isinstance(node.get("items"), list) else "prefixItems"
        rest = [("items",), ("additionalItems",), ("unevaluatedItems",)]
        ends = [*([(listing, key)] if key < len(node.get(listing, ())) else rest), ("contains",)]
    return [(*path, *end) for end in ends]


def patterns_of(node: Schema) -> list[str]:
    named = node.get("patternProperties")
    return [*([str(node["pattern"])] if "pattern" in node else []), *(named if isinstance(named, dict) else [])]


def _own_work(node: Schema) -> int:
    listed = sum(len(values) for key in ("enum", "required") if isinstance(values := node.get(key), list))
    return 1 + listed // 20 + sum(map(_pattern_work, patterns_of(node)))


def _pattern_work(pattern: str) -> int:
    """Matching is linear in the text, but also in the pattern with its counted repeats written out."""
    counts = [int(count) for count in _REPEAT.findall(pattern)]
    nested = len(counts) > 1 and "){" in pattern
    return len(pattern) // 10 + min(math.prod(counts) if nested else sum(counts), _MOST_REPEATS)


def _edges(nodes: Nodes, keywords: tuple[str, ...]) -> Edges:
    return {path: [at for at, _ in _below(path, node, keywords)] for path, node in nodes.items()}


def same_value(nodes: Nodes) -> Edges:
    edges = _edges(nodes, SAME_VALUE)
    for path, node in nodes.items():
        if (target := target_of(node.get("$ref"), nodes[()])) and target[0] in nodes:
            edges[path].append(target[0])
    return edges


def _below(path: Path, node: Schema, keywords: tuple[str, ...]) -> Iterator[tuple[Path, Schema]]:
    for keyword, value in node.items():
        if keyword not in keywords:
            continue
        if isinstance(value, list) or (keyword in _BY_NAME and isinstance(value, dict)):
            entries = enumerate(value) if isinstance(value, list) else value.items()
            yield from (((*path, keyword, key), inner) for key, inner in entries if isinstance(inner, dict))
        elif isinstance(value, dict):
            yield (*path, keyword), value
