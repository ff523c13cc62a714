"""Answers 503, and says what is down, when a store cannot be reached."""

import logging

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from attribution.api.errors import FOR_PROGRAMS
from ingest.store.errors import Overloaded, QueryTooLarge, StorageUnavailable

NARROW = "Narrow the time range or the filters, or try again shortly."

logger = logging.getLogger(__name__)


class OutageMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, UnreadablePostError):
            return _try_again(request, "The request's body did not arrive whole.")
        if isinstance(exception, QueryTooLarge):
            logger.warning("A query passed its limit: %s", exception)
            return _try_again(request, "The query needed too much time or memory.", NARROW)
        if not isinstance(exception, StorageUnavailable | Overloaded | OperationalError | InterfaceError):
            return None
        database = "PostgreSQL" if settings.DATABASE_URL else "The database"
        store = "ClickHouse" if isinstance(exception, StorageUnavailable | Overloaded) else database
        logger.warning("%s is unavailable: %s", store, exception)
        return _try_again(request, f"{store} is unavailable.")


def _try_again(request: HttpRequest, cause: str, advice: str = "Try again shortly.") -> HttpResponse:
    reason, headers = f"{cause} {advice}", {"Retry-After": "5"}
    if request.path.startswith(FOR_PROGRAMS):
        return JsonResponse({"detail": reason}, status=503, headers=headers)
    return HttpResponse(render_to_string("503.html", {"reason": reason}), status=503, headers=headers)
