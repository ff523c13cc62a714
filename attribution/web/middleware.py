from collections.abc import Callable
from urllib.parse import unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone

from attribution.web.timerange import pinned_times

Handler = Callable[[HttpRequest], HttpResponse]

# Styles may be inline because Plotly and the waterfall position their marks that way. Scripts may not.
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
)


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        return response

    return middleware


def reader_time_zone(get_response: Handler) -> Handler:
    """Show times in the zone that the browser reported in a cookie.

    A range that was dragged or typed in that zone is redirected to UTC, so that its link shows everyone the same.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            zone = ZoneInfo(unquote(request.COOKIES.get("tz", "UTC")))
        except (ZoneInfoNotFoundError, ValueError, OSError):
            zone = ZoneInfo("UTC")
        with timezone.override(zone):
            if request.method == "GET" and "tz" in request.COOKIES and (pinned := pinned_times(request)):
                query = request.GET.copy()
                for name, moment in pinned.items():
                    query[name] = moment
                return HttpResponseRedirect(f"?{query.urlencode(safe=':')}")
            return get_response(request)

    return middleware
