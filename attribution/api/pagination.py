from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from django.db.models import QuerySet
from django.utils.encoding import escape_uri_path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.api.errors import validated
from attribution.projects.addresses import absolute_url


class PageQuery(serializers.Serializer[None]):
    limit = serializers.IntegerField(min_value=1, max_value=1000, default=100, help_text="Results on a page.")
    offset = serializers.IntegerField(min_value=0, max_value=10**9, default=0, help_text="Results to skip.")


def paginate(
    request: Request,
    rows: QuerySet[Any] | Sequence[Any] | Callable[[int, int], Iterable[Any]],
    document: Callable[[Any], Any] = lambda row: row,
    pinned: Mapping[str, str] | None = None,
) -> Response:
    """One page of an ordered queryset, a sequence, or a function of (limit, offset).

    `pinned` parameters go into the next page's address. A list that grows at its head pins its upper bound there,
    so that new rows don't shift later pages.
    """
    query = validated(PageQuery(data=request.query_params))
    limit, offset = query["limit"], query["offset"]
    found = list(rows(limit + 1, offset) if callable(rows) else rows[offset : offset + limit + 1])
    following = None
    if len(found) > limit:
        parameters = request.query_params.copy()
        for name, value in {**(pinned or {}), "offset": str(offset + limit)}.items():
            parameters[name] = value
        following = absolute_url(request, f"{escape_uri_path(request.path)}?{parameters.urlencode()}")
    return Response({"results": [document(row) for row in found[:limit]], "next": following})
