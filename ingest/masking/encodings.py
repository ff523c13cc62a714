"""Undoes escapes and base64, so that secrets can be found behind them."""

import base64
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

import re2

from ingest.masking.credentials import BASE64_OF_ASCII, Stretch
from ingest.values import storable

_ESCAPE = re.compile(r"\\{1,8}(?:u([0-9a-fA-F]{4})|([nrt/]))|%[0-7][0-9a-fA-F]|(?:%[89a-fA-F][0-9a-fA-F])+")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "/": "/"}
_BASE64 = re2.compile(rf"[A-Za-z0-9+/]*{BASE64_OF_ASCII}{{5}}[A-Za-z0-9+/]*=*")


def unescaped(text: str) -> str:
    """Undoes the escapes of a URL, and of JSON that is cut short or stands inside a sentence."""
    return _ESCAPE.sub(_meaning, text) if "\\" in text or "%" in text else text


def as_escaped(text: str, found: list[Stretch]) -> list[Stretch]:
    """Maps stretches of `unescaped(text)` back to their positions in `text`."""
    ends, shifts = [], [0]
    for escape in _ESCAPE.finditer(text) if found else ():
        shifts.append(shifts[-1] + len(escape[0]) - len(_meaning(escape)))
        ends.append(escape.end() - shifts[-1])
    return [(start + shifts[bisect_right(ends, start)], end + shifts[bisect_right(ends, end)]) for start, end in found]


def base64_texts(text: str) -> Iterator[tuple[Stretch, str]]:
    for found in _BASE64.finditer(text):
        with suppress(ValueError):
            yield found.span(), base64.b64decode(f"{found[0]}==").decode()


def _meaning(escape: re.Match[str]) -> str:
    if escape[1]:
        return storable(chr(int(escape[1], 16)))
    return _CONTROLS[escape[2]] if escape[2] else unquote(escape[0])
