"""Objects as Node's console and Python's repr print them, which is nearly JSON."""

import re
from typing import Any

from ingest.json_text import json_text, unquoted
from ingest.values import storable

_TEXT = r"""'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+"|`(?:[^`\\\n]++|\\.)*+`"""
_TOKEN = re.compile(
    rf"""(?P<text>(?:{_TEXT})(?:\s*\+\s*(?:{_TEXT}))*+)(?P<cut>\.\.\.\ \d+\ more\ characters?)?
    |(?P<hidden>\[(?:Object|Array|Getter|Function|Circular)[^\]\n]{{0,80}}\])
    |(?P<number>-?\d++(?:\.\d++)?(?:e[+-]?\d++)?)n?
    |(?P<key>[A-Za-z_$][\w$]*+)(?=:)
    |(?P<drop>,\s*\.\.\.\ \d+\ more\ items?|[A-Z]\w*+(?:\(\d+\))?\ (?=[{{[])|array\(|,\s*dtype=\w+\)|\))
    |(?P<word>-?[A-Za-z_]\w*+)""",
    re.VERBOSE,
)
_TEXTS = re.compile(_TEXT)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v"}
_WORDS = {"true": "true", "True": "true", "false": "false", "False": "false"}


def as_json(printed: str) -> bytes:
    """Anything that JSON cannot express, such as `undefined` or `[Object]`, becomes null."""
    return _TOKEN.sub(_token, printed).encode(errors="replace")


def storable_unquoted(value: Any) -> Any:
    text = unquoted(value)
    return value if text is value else storable(text)


def _token(match: re.Match[str]) -> str:
    if match["text"]:
        text = "".join(_ESCAPE.sub(_unescaped, part[1:-1]) for part in _TEXTS.findall(match["text"]))
        mark = f"… [cut from {len(text) + int(match['cut'].split()[1][:12]):,} characters]" if match["cut"] else ""
        return json_text(storable(text + mark))
    if match["key"]:
        return f'"{match["key"]}"'
    return "" if match["drop"] else match["number"] or _WORDS.get(match["word"], "null")


def _unescaped(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)
