"""Says why a send failed, in our own words only: libraries and receivers repeat URLs and tokens in theirs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from http.client import responses

TIMEOUT_SECONDS = 10

_SYMPTOMS = {
    "certificate": "The receiver's TLS certificate is not trusted.",
    "timed out": f"The receiver did not answer within {TIMEOUT_SECONDS} s.",
    "connection refused": "The receiver refused the connection.",
    "name or service": "The host name does not resolve.",
    "name resolution": "The host name does not resolve.",
    "nodename nor servname": "The host name does not resolve.",
    "starttls": "The mail server does not offer STARTTLS.",
    "ssl": "The TLS handshake failed.",
}

_is_muted = ContextVar("is_muted", default=False)


class SendError(Exception):
    """Its text is safe to store and to show."""

    def __init__(self, reason: str, retry_after: int = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


def answered(code: int) -> str:
    hint = " Redirects are not followed: enter the final URL." if 300 <= code < 400 else ""
    status = f"{code} {responses[code]}" if code in responses else code
    return f"The receiver answered {status}.{hint}"


def explain(error: Exception) -> str:
    reasons = (reason for symptom, reason in _SYMPTOMS.items() if symptom in str(error).lower())
    return next(reasons, "The receiver could not be reached, or did not accept the message.")


@contextmanager
def muted_logs() -> Iterator[None]:
    """Keeps the HTTP client's records, which hold the URL, out of the log."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


for _name in ("httpx", "httpcore.connection", "httpcore.http11", "httpcore.proxy"):
    logging.getLogger(_name).addFilter(lambda _: not _is_muted.get())
# Apprise quotes the addresses that it cannot read.
logging.getLogger("apprise").addFilter(lambda _: False)
