"""A misspelt filter would silently widen an answer, so an address may hold only what the schema declares."""

import re
from difflib import get_close_matches
from typing import Any

from django.http import HttpRequest
from rest_framework import exceptions
from rest_framework.request import Request

from attribution.api.openapi import openapi_document
from attribution.web.links import respell_filters

MOST_NAMED, LONGEST_NAME = 10, 60
# A script whose variable is unset would get everyone's records in place of one person's.
NEVER_EMPTY = ("user", "conversation", "trace_id")


def respell(request: HttpRequest) -> None:
    """Gives each filter the name that the operation declares for it."""
    respell_filters(request, _declared(request) or ())


def refuse_unknown(request: Request) -> None:
    if (known := _declared(request)) is None:
        return
    faults = {}
    for name, values in request.query_params.lists():
        if name not in known:
            faults[name[:LONGEST_NAME]] = (
                f"This request takes no such parameter. {_advice(name[:LONGEST_NAME], [*known])}"
            )
        elif len(set(values)) > 1 and known[name].get("type") != "array":
            faults[name] = "It takes one value, and was given several."
        elif name in NEVER_EMPTY and not all(map(str.strip, values)):
            faults[name] = "It is empty. Give a value, or leave it out."
        if len(faults) == MOST_NAMED:
            break
    if faults:
        raise exceptions.ValidationError(faults)


def _declared(request: HttpRequest) -> dict[str, Any] | None:
    """The schema of each declared query parameter. None if the request has no query or no documented operation."""
    if not request.GET or not request.resolver_match:
        return None
    path = "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", request.resolver_match.route)
    method = "get" if request.method == "HEAD" else str(request.method).lower()
    if (operation := openapi_document()["paths"].get(path, {}).get(method)) is None:
        return None
    return {one["name"]: one["schema"] for one in operation.get("parameters", ()) if one["in"] == "query"}


def _advice(name: str, known: list[str]) -> str:
    if close := get_close_matches(name, known, 1):
        return f"Did you mean {close[0]}?"
    return f"It takes {', '.join(known)}." if known else "It takes none."
