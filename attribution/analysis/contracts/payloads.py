"""The JSON value in a turn's input or output, wherever a model or a framework put it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from attribution.analysis.contracts.contract import Schema
from attribution.analysis.dialects.values import python_as_json
from ingest.json_text import NOT_JSON, from_json
from ingest.lenient_json import value_at
from ingest.masking.masker import MASK

ABSENT: Any = object()
# Past this many tries, prose is taken to hold no JSON.
MAX_OPENINGS = 20
CHARACTERS_A_UNIT = 50

_ENVELOPE_KEYS = frozenset(
    {"result", "output", "response", "content", "text", "input", "request", "task", "final_answer"}
)
_FENCE = re.compile(r"```[a-zA-Z0-9]{0,10}(.*?)```", re.DOTALL)
_OPENING = re.compile(r'\{\s{0,200}"|\[\s{0,200}\{')
_CUT_MARK = re.compile(r"(?:\btruncated\b[^\"]{0,40}|\[cut from [\d,]+ characters\])\Z", re.IGNORECASE)
# A list of messages is left as text only when it could not be parsed.
_MESSAGES = re.compile(r'\[\s*\{\s*"(?:role|parts)"')


class TooCostlyError(Exception):
    """Checking this value would take more work than a clause is allowed."""


def json_value(text: str) -> Any:
    """As `json_or_text`, but it also reads a Python literal, and JSON that was written into a JSON string."""
    value = _parsed(text)
    if isinstance(value, str) and isinstance(inner := _parsed(value), dict | list):
        return inner
    return text if value is ABSENT else value


def payload(text: str, schema: Schema | None = None) -> Any:
    """Text that holds no JSON stays text, and so does any text where the schema asks for a string."""
    wanted = (schema or {}).get("type")
    value = _parsed(text)
    if wanted in ("string", ["string"], ["string", "null"], ["null", "string"]):
        return value if value is None or isinstance(value, str) else text
    if value is ABSENT:
        value = _embedded(text)
    for _ in range(3):
        if (inner := _unwrapped(value, schema or {})) is ABSENT:
            break
        value = inner
    return text if value is ABSENT else value


def was_cut(text: str, longest: int = 0) -> bool:
    """Whether the recording lost the end. OpenTelemetry's length limit leaves no mark, only a round length.

    `longest` is the length of another text that was recorded beside it, which rules out any lower limit.
    """
    opens_json = text.startswith(("{", "[", "```"))
    # Limits count characters or bytes, and spaces at the cut have been stripped.
    sizes = {len(text), len(text) if text.isascii() else len(text.encode(errors="replace"))}
    limits = (size + stripped for size in sizes for stripped in range(3 if opens_json else 1))
    at_limit = any(_is_round(limit) and limit >= longest for limit in limits)
    is_suspect = at_limit or _CUT_MARK.search(text[-80:]) or _MESSAGES.match(text)
    return bool(is_suspect) and _parsed(text) is ABSENT and not text.endswith("```")


def _is_round(size: int) -> bool:
    return size >= 128 and (size % 500 == 0 or size % 1024 == 0 or size in (128, 200, 256, 512))


def measure(value: Any) -> tuple[int, int]:
    """How deep a value is nested, and its size in values; long text counts as several."""
    depth, size, level = -1, 0, [value]
    while level:
        depth, size = depth + 1, size + len(level)
        below: list[Any] = []
        for inner in level:
            if isinstance(inner, str):
                size += len(inner) // CHARACTERS_A_UNIT
            elif isinstance(inner, dict):
                below += inner.values()
            elif isinstance(inner, list | tuple):
                below += inner
        level = below
    return depth, size


def leaves(value: Any) -> Iterator[tuple[str, Any]]:
    """Every value inside, at any depth, with the key that it stands under."""
    waiting = [("", value)]
    for key, inner in waiting:
        yield key, inner
        if isinstance(inner, dict):
            waiting += inner.items()
        elif isinstance(inner, list):
            waiting += [(key, item) for item in inner]


def is_part_of(part: Any, whole: Any) -> bool:
    """Whether it is that very object or list, whatever an expression has named it."""
    return isinstance(part, dict | list) and any(inner is part for _, inner in leaves(whole))


def is_masked(value: Any) -> bool:
    """Whether ingest replaced any of it, so that what was really there is unknown."""
    return any(MASK.search(text) for leaf in leaves(value) for text in leaf if isinstance(text, str))


def field_at(value: Any, path: str) -> Any:
    """By a dotted path, in which a number picks an item. ABSENT where there is none."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for key in path.replace("[", ".").replace("]", "").split("."):
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, dict) and key in value:
            value = value[key]
        else:
            return ABSENT
    return value


def _parsed(text: str) -> Any:
    try:
        return from_json(python_as_json(text) or text)
    except NOT_JSON:
        return ABSENT


def _embedded(text: str) -> Any:
    """The last fenced block that is JSON, or else the longest object in the prose."""
    for block in reversed(_FENCE.findall(text)[-MAX_OPENINGS:]):
        if (value := _parsed(block.strip())) is not ABSENT:
            return value
    found, position = [""], 0
    for _ in range(MAX_OPENINGS):
        if not (opening := _OPENING.search(text, position)):
            break
        try:
            _, position = value_at(text, opening.start())
        except (ValueError, RecursionError):
            # What lies inside broken JSON is a part of the answer, not the answer.
            break
        found.append(text[opening.start() : position])
    longest = max(reversed(found), key=len)
    with suppress(ValueError, RecursionError):
        # Written again, so that what strict JSON refuses, such as NaN, is refused here too.
        return _parsed(json.dumps(value_at(longest, 0)[0]))
    return ABSENT


def _unwrapped(value: Any, schema: Schema) -> Any:
    """Unwraps JSON inside a string, or a one-key envelope that the schema does not name. Else ABSENT."""
    if isinstance(value, dict) and len(value) == 1:
        [(key, value)] = value.items()
        described = "properties" in schema or "required" in schema or schema.get("type") == "array"
        known = key in schema.get("properties", ()) or key in schema.get("required", ())
        if key not in _ENVELOPE_KEYS or known or not described:
            return ABSENT
    elif not isinstance(value, str):
        return ABSENT
    if isinstance(value, str):
        value = _embedded(value) if (parsed := _parsed(value)) is ABSENT else parsed
    return value if isinstance(value, dict | list) else ABSENT
