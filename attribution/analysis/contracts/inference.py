"""A JSON Schema that describes what is usual among observed values, and leaves out the strays."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from attribution.analysis.contracts.contract import Schema

# What holds for this share of values is taken as the rule.
USUAL = 0.95
MAX_DEPTH = 5
MAX_FIELDS = 50
MAX_CHOICES = 8
VALUES_FOR_CHOICES = 30
VALUES_FOR_RANGE = 5

_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    type(None): "null",
}
_IDENTIFIER = re.compile(r"(?:^|_)(?:id|no|number|code|at|time|timestamp|date)$|[a-z]Id$")


def infer_schema(values: Sequence[Any], name: str = "", depth: int = 0) -> Schema:
    by_type: dict[str, list[Any]] = {}
    for value in values:
        by_type.setdefault(_TYPES[type(value)], []).append(value)
    usual = {kind: found for kind, found in by_type.items() if len(found) > (1 - USUAL) * len(values)}
    # Nothing but nulls says nothing about the type.
    if not usual.keys() - {"null"}:
        return {}
    schema: Schema = {"type": next(iter(usual)) if len(usual) == 1 else sorted(usual)}
    if "object" in usual and depth < MAX_DEPTH:
        schema |= _fields(usual["object"], depth)
    if "array" in usual and depth < MAX_DEPTH:
        items = infer_schema([item for found in usual["array"] for item in found[:MAX_FIELDS]], name, depth + 1)
        schema |= {"items": items} if items else {}
    if not _IDENTIFIER.search(name):
        schema |= _range(sorted(usual.get("number", ())))
        schema |= _choices(usual["string"]) if list(usual) == ["string"] and depth else {}
    return schema


def rounded_up(number: float, digits: int) -> float:
    """To so many significant digits. The number must be above 0."""
    step = 10.0 ** (math.floor(math.log10(number)) + 1 - digits)
    rounded = float(f"{math.ceil(number / step - 1e-9) * step:.12g}")
    return int(rounded) if rounded.is_integer() else rounded


def _fields(objects: list[dict[str, Any]], depth: int) -> Schema:
    seen = Counter(key for found in objects for key in found)
    names = [key for key, times in seen.items() if times > (1 - USUAL) * len(objects)][:MAX_FIELDS]
    required = [key for key in names if seen[key] >= USUAL * len(objects)]
    properties = {key: infer_schema([one[key] for one in objects if key in one], key, depth + 1) for key in names}
    return {keyword: value for keyword, value in {"required": required, "properties": properties}.items() if value}


def _range(ordered: list[float]) -> Schema:
    """Bounds twice as wide as the values seen, since a sample misses the extremes. Shares get 0 and 1."""
    if len(ordered) < VALUES_FOR_RANGE or max(-ordered[0], ordered[-1]) > 1e15:
        return {}
    trimmed = int((1 - USUAL) * len(ordered))
    low, high = ordered[trimmed], ordered[-1 - trimmed]
    if low >= 0 and high <= 1 and any(0 < value < 1 for value in ordered):
        return {"minimum": 0, "maximum": 1}
    # A long tail is ordinary; only values far beyond it are strays.
    reach = 10 * max(abs(low), abs(high))
    kept = [value for value in ordered if abs(value) <= reach]
    bounds = {"minimum": -rounded_up(-2 * kept[0], 1) if kept[0] < -1e-12 else 0}
    return bounds | ({"maximum": rounded_up(2 * kept[-1], 1)} if kept[-1] > 1e-12 else {})


def _choices(texts: list[str]) -> Schema:
    seen = Counter(texts)
    repeated = len(texts) >= VALUES_FOR_CHOICES and 2 <= len(seen) <= MAX_CHOICES and min(seen.values()) >= 2
    return {"enum": sorted(seen)} if repeated and all(len(text) <= 30 for text in seen) else {}
