"""Reads a tool call's arguments from its path, query and body, which may disagree about a field."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, product
from typing import Any
from urllib.parse import parse_qs, unquote

from attribution.proxy.calls import Request, text_of
from attribution.proxy.tool_history import WholeCall
from ingest.json_text import NOT_WRITABLE, json_or_text, json_text

_FORM = "application/x-www-form-urlencoded"


class Arguments:
    def __init__(self, request: Request, body: bytes, is_checked: Callable[[str], bool]) -> None:
        """`is_checked` says whether a conduct clause names a field."""
        path, _, query = request.target.partition("?")
        self._body = text_of(body) or ""
        parsed = json_or_text(self._body) if self._body else {}
        is_form = parsed is self._body and request.headers.get("Content-Type", "").startswith(_FORM)
        in_body = parse_qs(self._body, keep_blank_values=True) if is_form else _listed(parsed)
        given: dict[str, list[Any]] = parse_qs(query, keep_blank_values=True)
        if path.strip("/"):
            # A body's own `path` is usually a file's, which has nothing to do with the address.
            given["path"] = [] if "path" in (in_body or ()) else [unquote(path)]
        self._is_merged = in_body is not None and bool(given or is_form or not self._body)
        for name, values in (in_body or {}).items():
            given.setdefault(name, []).extend(values)
        self._last = {name: values[-1] for name, values in given.items()}
        self._several = {name: one for name, values in given.items() if values[1:] and (one := _distinct(values))[1:]}
        self._choices = {name: values for name, values in self._several.items() if is_checked(name)}
        self._is_ambiguous = bool(self._several) if in_body is not None else any(map(is_checked, given))

    def call(self, tool: str) -> WholeCall:
        """Its recorded arguments list all values of a field. Clauses see the last, as most frameworks would."""
        try:
            call = WholeCall(tool, json_text(self._last | self._several) if self._is_merged else self._body)
        except NOT_WRITABLE:
            call = WholeCall(tool, self._body)  # It is nested too deeply to write again.
        if self._is_merged:
            call.args = self._last
        return call

    @property
    def combinations(self) -> int:
        return math.prod(map(len, self._choices.values()))

    def other_readings(self, tool: str) -> Iterator[WholeCall]:
        """What else the tool may take the call for: all values of a field or any one, or the query without the body."""
        if not self._is_ambiguous:
            return
        choices = (dict(zip(self._choices, one, strict=True)) for one in product(*self._choices.values()))
        for chosen in chain([self._several], choices):
            reading = WholeCall(tool, None)
            reading.args = self._last | chosen
            yield reading


def _listed(fields: Any) -> dict[str, list[Any]] | None:
    return {name: [value] for name, value in fields.items()} if isinstance(fields, dict) else None


def _distinct(values: list[Any]) -> list[Any]:
    """A query's "9" and a body's 9 are one value."""
    return list({str(value) if isinstance(value, str | int | float) else None: value for value in values}.values())
