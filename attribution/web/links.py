"""Links between pages, which carry the time range and the environment along."""

from collections.abc import Collection
from urllib.parse import urlencode

from django.http import HttpRequest
from django.urls import reverse

from attribution.web.timerange import TimeRange

RANGE_PARAMS = ("range", "from", "to")
SCOPE_PARAMS = (*RANGE_PARAMS, "env")
_SYNONYMS = ({"env", "environment"}, {"worker", "agent", "worker_id"})


def respell_filters(request: HttpRequest, wanted: Collection[str] = ("env", "worker")) -> None:
    """Renames query parameters that have synonyms, such as `agent`, to the spelling in `wanted`."""
    query = request.GET.copy()
    for names in _SYNONYMS:
        if len(spelling := names.intersection(wanted)) == 1 and names & query.keys():
            query.setlist(spelling.pop(), [value for name in sorted(names) for value in query.pop(name, [])])
    request.GET = query  # type: ignore[assignment]


def environment(request: HttpRequest) -> str:
    """The environment that the page is narrowed to. Empty means all."""
    return request.GET.get("env", "")


def scope(request: HttpRequest) -> dict[str, str]:
    return {name: request.GET[name] for name in SCOPE_PARAMS if request.GET.get(name)}


def project_slug(request: HttpRequest) -> str:
    return str(request.resolver_match.kwargs.get("project", "")) if request.resolver_match else ""


def project_url(request: HttpRequest, view: str, /, *args: object, **query: object) -> str:
    """The address of a page in the request's project. `during=TimeRange` replaces the range being carried."""
    return scoped(request, reverse(view, args=[project_slug(request), *args]), **query)


def scoped(request: HttpRequest, path: str, /, **query: object) -> str:
    params: dict[str, object] = {**scope(request)}
    during = query.pop("during", None)
    if isinstance(during, TimeRange):
        query |= during.params
    if query.keys() & RANGE_PARAMS:
        params |= dict.fromkeys(RANGE_PARAMS)
    params = {name: value for name, value in (params | query).items() if value not in (None, "")}
    return f"{path}?{urlencode(params, doseq=True)}" if params else path
