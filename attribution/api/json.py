"""JSON in and out, such that whatever is accepted can be stored and shown again."""

import codecs
import dataclasses
import re
from collections.abc import Mapping
from contextlib import ExitStack
from io import BytesIO
from threading import Lock
from typing import IO, Any

import msgspec
from rest_framework import exceptions, parsers, renderers
from rest_framework.utils.encoders import JSONEncoder

from attribution.api.errors import TooLarge
from ingest.compression import ENCODINGS, MAX_BODY_BYTES, inflated_chunks, limited
from ingest.decoded import TooLargeError, UndecodableError
from ingest.json_text import NOT_JSON, NOT_WRITABLE, from_json
from ingest.lenient_json import refuse_crowded

MAX_DEPTH = 100
_TOO_DEEP = f"The body is nested more than {MAX_DEPTH} levels deep."
# Larger bodies are inflated and parsed one at a time, since each takes many times its size.
SMALL_BYTES = 2**19
_reading_large = Lock()

# An escaped backslash or a whole surrogate pair is kept. Half a pair, or NUL, is not storable text.
_ESCAPES = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}|\\u0000", re.IGNORECASE)


class JSONParser(parsers.BaseParser):
    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        encoding = parser_context["request"].headers.get("Content-Encoding") if parser_context else None
        with ExitStack() as turn:
            body = _read(stream, (encoding or "identity").strip().lower(), turn).removeprefix(codecs.BOM_UTF8)
            body = _ESCAPES.sub(lambda match: match[1] or rb"\ufffd", body)
            try:
                document = from_json(body)
            except RecursionError:
                raise exceptions.ParseError(_TOO_DEEP) from None
            except NOT_JSON as error:
                raise exceptions.ParseError(f"The body is not JSON: {error}") from error
            if _too_deep(document):
                raise exceptions.ParseError(_TOO_DEEP)
        return document


class JSONRenderer(renderers.BaseRenderer):
    """NaN and the infinities become null, and bytes base64."""

    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        if data is None:
            return b""
        try:
            return _encode(data)
        except NOT_WRITABLE:
            return _encode(_encodable(data, 2 * MAX_DEPTH))


def _read(stream: IO[bytes], encoding: str, turn: ExitStack) -> bytes:
    if encoding not in ENCODINGS:
        raise exceptions.UnsupportedMediaType(encoding, f"Content-Encoding must be one of {', '.join(ENCODINGS)}.")
    try:
        with BytesIO() as held:
            for chunk in limited(inflated_chunks(stream, encoding), MAX_BODY_BYTES):
                if held.tell() <= SMALL_BYTES < held.tell() + len(chunk):
                    turn.enter_context(_reading_large)
                held.write(chunk)
            refuse_crowded(body := held.getvalue())
        return body
    except TooLargeError as error:
        raise TooLarge(str(error)) from error
    except UndecodableError as error:
        raise exceptions.ParseError(str(error)) from error


def _too_deep(document: Any) -> bool:
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        if not containers:
            return False
        level = [inner for value in containers for inner in (value.values() if isinstance(value, dict) else value)]
    return True


def _plain(value: Any) -> Any:
    """Turns subclasses of str, such as DRF's error messages, into plain str for the encoder."""
    return str.__str__(value) if isinstance(value, str) else JSONEncoder().default(value)


_encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


def _encodable(value: Any, depth_left: int) -> Any:
    """Trace text can hold what the encoder refuses: lone surrogates and very deep nesting."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if depth_left == 0:
        return "…"
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {_encodable(str(name), 0): _encodable(inner, depth_left - 1) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(inner, depth_left - 1) for inner in value]
    return value
