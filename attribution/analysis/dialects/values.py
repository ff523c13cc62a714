"""Attribute values as text, numbers and JSON. Any of them may have the wrong type, and none of these raises."""

import ast
import json
import math
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from attribution.analysis.dialects.media import SHORTEST_BASE64, without_base64
from ingest.json_text import NOT_JSON, from_json
from ingest.records import Attributes

# What instrumentations write in place of content that they were told not to record. A tuple, since a set would hash
# every long text that is looked up in it.
WITHHELD = ("__REDACTED__", "<elided>", "[REDACTED]", "<not specified>")
MAX_COUNT = 2**32 - 1
MAX_LITERAL_LENGTH = 100_000

split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_encode = json.JSONEncoder(ensure_ascii=False).encode
_OPENING = re.compile(r'\[{0,2}\s*\{\s*"')


def first(attributes: Attributes, keys: Iterable[str]) -> Any:
    for key in keys:
        if key in attributes and (value := attributes[key]) is not None and value != "":
            return value
    return None


def label(attributes: Attributes, keys: Iterable[str]) -> str:
    for key in keys:
        if key in attributes and (value := attributes[key]) is not None and value != "":
            return value if type(value) is str else "" if isinstance(value, (list, dict)) else str(value)
    return ""


def amount(value: Any) -> float | None:
    if value is None:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and number >= 0 else None


def count(value: Any) -> int:
    if type(value) is int:
        return value if 0 <= value <= MAX_COUNT else 0
    return int(number) if value and (number := amount(value)) and number <= MAX_COUNT else 0


def parsed(value: Any) -> Any:
    """The object or array that a string spells in JSON; any other value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return from_json(value)
        except NOT_JSON:
            return value
    return value


def mapping(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        value = parsed(value)
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, str):
        value = parsed(value)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: Any) -> str | None:
    """None where nothing was recorded."""
    if value is None:
        return None
    if isinstance(value, str):
        if len(value) < SHORTEST_BASE64:
            return None if value in WITHHELD else value.strip()
        return without_base64(value.strip())
    try:
        return text(_encode(value))
    except RecursionError:
        return None


def is_cut_json(value: str) -> bool:
    if not _OPENING.match(value):
        return False
    is_open = not value.rstrip().endswith(("}", "]")) or value.count("{") + value.count("[") > value.count(
        "}"
    ) + value.count("]")
    return is_open and parsed(value) is value


def equal(left: Any, right: Any) -> bool:
    try:
        return bool(left == right)
    except RecursionError:
        return False


def spellings(said: str) -> set[str]:
    """A text as it stands, and as JSON or Python would write it inside a string."""
    return {said, json.dumps(said)[1:-1], json.dumps(said, ensure_ascii=False)[1:-1], repr(said)[1:-1]}


def python_as_json(value: str | None) -> str | None:
    """Several frameworks record a tool's dictionary with `str`."""
    if not value or not value.startswith(("{'", "[{'", "['")) or len(value) > MAX_LITERAL_LENGTH:
        return value
    try:
        # Encoding refuses half a surrogate pair, which an escape in the literal could spell.
        return json.dumps(ast.literal_eval(value), ensure_ascii=False).encode().decode()
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return value
