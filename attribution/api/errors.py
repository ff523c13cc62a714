"""Every API error is `{"detail": sentence}`; invalid input adds `"errors": [{"field", "message"}]`."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core import exceptions as django_exceptions
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer, as_serializer_error
from rest_framework.views import exception_handler

FAULTS_IN_DETAIL = 5
FOR_PROGRAMS = ("/api/", "/v1/", "/mcp")


class Conflict(exceptions.APIException):
    status_code = 409


class TooLarge(exceptions.APIException):
    status_code = 413


def validated(given: BaseSerializer[Any]) -> dict[str, Any]:
    given.is_valid(raise_exception=True)
    return dict(given.validated_data)


def respond(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, exceptions.ValidationError):
        return _invalid(error.detail)
    if isinstance(error, django_exceptions.ValidationError):
        return _invalid(as_serializer_error(error))
    if isinstance(error, django_exceptions.BadRequest):
        error = exceptions.ParseError(str(error))
    elif isinstance(error, django_exceptions.RequestDataTooBig):
        error = TooLarge("The request body is too large.")
    return exception_handler(error, context)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Django's `handler404`: programs get JSON, and people the page."""
    if not request.path.startswith("/api/"):
        return defaults.page_not_found(request, exception)
    hint = "Addresses have no trailing slash." if request.path.endswith("/") else "See /api/v1/schema."
    return JsonResponse({"detail": f"The API has no such address. {hint}"}, status=404)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Django's `handler400`, for what it refuses before a view can."""
    if not request.path.startswith(FOR_PROGRAMS):
        return defaults.bad_request(request, exception)
    detail = "The server could not read this request."
    if isinstance(exception, django_exceptions.TooManyFieldsSent):
        detail = f"The request has more than {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} parameters."
    return JsonResponse({"detail": detail, "errors": [{"field": None, "message": detail}]}, status=400)


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's `handler500`."""
    if not request.path.startswith(FOR_PROGRAMS):
        return defaults.server_error(request)
    return JsonResponse({"detail": "The request failed; the server's log says why."}, status=500)


def _invalid(detail: Any) -> Response:
    faults = list(_flatten(detail, ""))
    sentences = [f"{field}: {message}" if field else message for field, message in faults[:FAULTS_IN_DETAIL]]
    listed = [{"field": field or None, "message": message} for field, message in faults]
    return Response({"detail": " ".join(sentences), "errors": listed}, status=400)


def _flatten(detail: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from _flatten(inner, path if name == "non_field_errors" else f"{path}.{name}".lstrip("."))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _flatten(inner, path if isinstance(inner, str) else f"{path}[{index}]")
    else:
        yield path, str(detail)
