"""The HTTP requests of one attempt."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
from django.utils.http import parse_http_date_safe

from attribution.alerts.transports.deadline import Watch
from attribution.alerts.transports.failures import TIMEOUT_SECONDS, SendError, answered, explain
from ingest.json_text import NOT_JSON, from_json

LONGEST_RETRY_AFTER_SECONDS = 3600
LONGEST_ANSWER_BYTES = 2**18
NOT_THE_SERVICE = "The answer is not that of this service. A proxy or a sign-in page may be in the way."
_HEADERS = {"Content-Type": "application/json", "User-Agent": "Backtrail", "Accept-Encoding": "identity"}


@dataclass(frozen=True, slots=True)
class Poster:
    watch: Watch

    def post(self, url: str, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        """Accepts any 2xx, and leaves the body unread, since an untrusted receiver could stream forever."""
        with self._accepted(url, body, headers):
            pass

    def ask(self, url: str, body: bytes, headers: Mapping[str, str] | None = None) -> bytes:
        """Returns the body of a 2xx."""
        content = b""
        with self._accepted(url, body, headers) as answer:
            for chunk in answer.iter_raw():
                if len(content := content + chunk) > LONGEST_ANSWER_BYTES:
                    raise SendError(NOT_THE_SERVICE)
        return content

    @contextmanager
    def _accepted(self, url: str, body: bytes, headers: Mapping[str, str] | None) -> Iterator[httpx.Response]:
        sent, tracing = {**_HEADERS, **(headers or {})}, {"trace": self._trace}
        try:
            with (
                httpx.Client(timeout=TIMEOUT_SECONDS) as client,
                client.stream("POST", url, content=body, headers=sent, extensions=tracing) as answer,
            ):
                if not answer.is_success:
                    raise SendError(answered(answer.status_code), _retry_after(answer))
                yield answer
        except httpx.HTTPError as error:
            raise SendError(explain(error)) from None

    def _trace(self, event: str, details: Mapping[str, Any]) -> None:
        if event.endswith(".connect_tcp.complete"):
            self.watch(details["return_value"].get_extra_info("socket"))


def json_object(answer: bytes) -> dict[str, Any]:
    try:
        document = from_json(answer)
    except NOT_JSON:
        document = None
    if not isinstance(document, dict):
        raise SendError(NOT_THE_SERVICE)
    return document


def _retry_after(answer: httpx.Response) -> int:
    """The header holds a number of seconds, or a date."""
    value = answer.headers.get("Retry-After", "")
    seconds = int(value[:9]) if value.isdecimal() else math.ceil((parse_http_date_safe(value) or 0) - time.time())
    return min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)
