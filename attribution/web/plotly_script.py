"""Serves the script of the installed plotly package.

Its address names its version, so a browser fetches it once and keeps it.
"""

import gzip
from functools import cache

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers
from plotly.offline import get_plotlyjs, get_plotlyjs_version

ROUTE = f"static/plotly-{get_plotlyjs_version()}.min.js"
YEAR_SECONDS = 365 * 86_400


@require_safe
@cache_control(public=True, max_age=YEAR_SECONDS, immutable=True)
@vary_on_headers("Accept-Encoding")
def plotly_script(request: HttpRequest) -> HttpResponse:
    content_type = "text/javascript; charset=utf-8"
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return HttpResponse(_compressed(), content_type=content_type, headers={"Content-Encoding": "gzip"})
    return HttpResponse(get_plotlyjs(), content_type=content_type)


@cache
def _compressed() -> bytes:
    return gzip.compress(get_plotlyjs().encode(), compresslevel=6)
