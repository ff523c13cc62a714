"""JSON as a tree that folds without a script. Numbers keep their spelling and repeated keys stay."""

import json
from collections.abc import Callable
from typing import Any

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

MOST_DEPTH = 30
OPEN_ROWS = 40
_PREVIEW_FIELDS, _PREVIEW_CHARACTERS = 4, 40


class _Number(str):
    pass


class _Fields(list[tuple[str, Any]]):
    pass


def json_tree(text: str, show: Callable[[str], str] = escape) -> SafeString | None:
    """None unless the text is an object or array with something in it. `show` turns a value into safe HTML."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        tree = json.loads(
            text, object_pairs_hook=_Fields, parse_float=_Number, parse_int=_Number, parse_constant=_Number
        )
        rows = _rows(tree, show, 0, OPEN_ROWS)
        rows.encode()  # JSON can spell half of a surrogate pair, which no page can hold.
    except (ValueError, RecursionError):
        return None
    return mark_safe(f'<div class="json">{rows}</div>') if rows else None


def _rows(node: list[Any], show: Callable[[str], str], depth: int, room: int) -> str:
    """Branches start open while the rows in view fit into `room`."""
    if depth > MOST_DEPTH:
        raise RecursionError
    members = _members(node)
    room -= len(members)
    rows = []
    for name, value in members:
        key = f'<span class="json-key">{escape(name)}</span> '
        if not isinstance(value, list) or not value:
            kind = "json-text" if type(value) is str else "json-literal"
            rows.append(f'<div>{key}<span class="{kind}">{show(_spelling(value))}</span></div>')
            continue
        is_open = len(value) <= room
        inner = _rows(value, show, depth + 1, len(value) + (room - len(value)) // len(members) if is_open else 0)
        room -= len(value) if is_open else 0
        summary = f'<summary>{key}<span class="json-preview">{escape(_preview(value))}</span></summary>'
        rows.append(f"<details{' open' if is_open else ''}>{summary}{inner}</details>")
    return "".join(rows)


def _members(node: list[Any]) -> list[tuple[str, Any]]:
    return node if isinstance(node, _Fields) else [(str(index), item) for index, item in enumerate(node)]


def _preview(node: list[Any]) -> str:
    if not isinstance(node, _Fields):
        return f"[{len(node):,} item{'' if len(node) == 1 else 's'}]"
    shown = [f"{name}: {_spelling(value)}"[:_PREVIEW_CHARACTERS] for name, value in node[:_PREVIEW_FIELDS]]
    return f"{{{', '.join(shown)}{', …' if node[_PREVIEW_FIELDS:] else ''}}}"


def _spelling(value: Any) -> str:
    if isinstance(value, list):
        return ("{%s}" if isinstance(value, _Fields) else "[%s]") % ("…" if value else "")
    if isinstance(value, str):
        return value if isinstance(value, _Number) else f'"{value}"'
    return json.dumps(value)
