"""Every API error is `{"detail": sentence}`; invalid input adds `"errors": [{"field", "message"}]`."""

from collections.abc import Iterator
from typing import Any

from django.core import exceptions as django_exceptions
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.defaults import page_not_found
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer, as_serializer_error
from rest_framework.views import exception_handler

FAULTS_IN_DETAIL = 5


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
        return page_not_found(request, exception)
    hint = "Addresses have no trailing slash." if request.path.endswith("/") else "See /api/v1/schema."
    return JsonResponse({"detail": f"The API has no such address. {hint}"}, status=404)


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
