"""The OTLP/HTTP receiver. These are plain Django views: every span passes through, and DRF would only add time."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import IO, cast

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status

from attribution.sources.models import Source
from attribution.sources.otlp import RefusedError, receive
from ingest.compression import ENCODINGS, inflated_chunks
from ingest.decoded import UndecodableError
from ingest.otlp import JSON, PROTOBUF, media_type
from ingest.otlp.export_kinds import SIGNALS
from ingest.values import quoted

_REFUSAL_HEADERS = {
    HTTPStatus.METHOD_NOT_ALLOWED: {"Allow": "POST"},
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
}


@csrf_exempt
def export(request: HttpRequest, signal: str) -> HttpResponse:
    try:
        if request.method != "POST":
            raise RefusedError(HTTPStatus.METHOD_NOT_ALLOWED, "Send OTLP with POST")
        return _respond(request, receive(Source.OTLP_HTTP, SIGNALS[signal], request.headers, lambda: _open(request)))
    except RefusedError as error:
        headers = {"Retry-After": str(error.retry_after)} if error.retry_after else _REFUSAL_HEADERS.get(error.status)
        return _respond(request, Status(message=str(error)), error.status, headers)


def _open(request: HttpRequest) -> tuple[str, Iterator[bytes]]:
    content_type, encoding = _content_type(request), request.headers.get("Content-Encoding", "").strip().lower()
    if content_type is None:
        message = f"Content-Type must be {PROTOBUF} or {JSON}, not {quoted(request.content_type)}"
        raise RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message)
    if encoding and encoding not in ENCODINGS:
        message = f"Content-Encoding must be gzip, deflate or zstd, not {quoted(encoding)}"
        raise RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message)
    return content_type, inflated_chunks(cast(IO[bytes], request), encoding or "identity")


def _content_type(request: HttpRequest) -> str | None:
    try:
        return media_type(request.content_type or "")
    except UndecodableError:
        return None


def _respond(
    request: HttpRequest, message: Message, status: int = HTTPStatus.OK, headers: dict[str, str] | None = None
) -> HttpResponse:
    content_type = _content_type(request) or JSON
    body = message.SerializeToString() if content_type == PROTOBUF else MessageToJson(message, indent=None).encode()
    return HttpResponse(body, content_type, status, headers=headers)
