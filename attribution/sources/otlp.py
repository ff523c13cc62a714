"""What OTLP/HTTP and OTLP/gRPC share: the key, the limits, the way in, and the reasons for a refusal."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from http import HTTPStatus
from io import BytesIO
from threading import Lock

from django.db import InterfaceError, OperationalError
from google.protobuf.message import Message

from attribution.projects import keys, rate_limits
from attribution.projects.models import ApiKey, Scope
from attribution.sources import intake
from attribution.sources.memory_budget import RECEIVING
from attribution.sources.models import Source
from ingest.compression import MAX_BODY_BYTES, limited, sniff_encoding
from ingest.decoded import Decoded, TooLargeError, UndecodableError
from ingest.otlp.export_kinds import Signal
from ingest.store.errors import Overloaded, StorageUnavailable

OVERLOAD_WAIT_SECONDS = 1
OUTAGE_WAIT_SECONDS = 5
# Decoding holds the GIL, so concurrent decodes would all finish late and slow inserts and pages. Small bodies need no
# lock. Medium and large bodies have a lock each, so that large ones hold up only each other.
SMALL_BYTES, LARGE_BYTES = 2**16, 2**23

# Gives the media type and the uncompressed body. It is called only once the sender is let in.
OpenBody = Callable[[], tuple[str, Iterable[bytes]]]

logger = logging.getLogger(__name__)
_decoding, _decoding_large = Lock(), Lock()


class RefusedError(Exception):
    """With `retry_after`, in seconds, the sender should keep the data and try again."""

    def __init__(self, status: HTTPStatus, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


def receive(source: Source, signal: Signal, headers: Mapping[str, str], open_body: OpenBody) -> Message:
    """Returns the export response once the records are on disk, or raises RefusedError."""
    key = ingest_key(headers)
    with refusing_in_outages():
        sender = intake.Sender.of_request(key, headers, source)
        with RECEIVING.share() as claim:
            try:
                if wait := rate_limits.retry_after(key):
                    raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, "This key is over its rate limit", wait)
                decoded = _decode(signal, open_body, claim)
            except RefusedError as error:
                intake.turn_away(sender, str(error), temporary=bool(error.retry_after))
                raise
            intake.accept(sender, decoded)
    return signal.response(decoded)


@contextmanager
def refusing_in_outages() -> Iterator[None]:
    try:
        yield
    except Overloaded as error:
        raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, str(error), OVERLOAD_WAIT_SECONDS) from None
    except StorageUnavailable as error:
        raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, str(error), OUTAGE_WAIT_SECONDS) from None
    except (OperationalError, InterfaceError) as error:
        logger.warning("The relational database is unavailable: %s", error)
        raise RefusedError(
            HTTPStatus.SERVICE_UNAVAILABLE, "The key cannot be checked now", OUTAGE_WAIT_SECONDS
        ) from None


@refusing_in_outages()
def ingest_key(headers: Mapping[str, str]) -> ApiKey:
    key = keys.authenticate(headers.get("Authorization", ""))
    if key is None:
        raise RefusedError(HTTPStatus.UNAUTHORIZED, "Send a valid key in the header 'Authorization: Bearer KEY'")
    if not key.allows(Scope.INGEST):
        raise RefusedError(HTTPStatus.FORBIDDEN, f"This needs a key with the ingest scope, not {key.scope}")
    return key


def _decode(signal: Signal, open_body: OpenBody, claim: Callable[[int], None]) -> Decoded:
    try:
        content_type, chunks = open_body()
        body = _joined(chunks, claim)
        with nullcontext() if len(body) < SMALL_BYTES else _decoding if len(body) < LARGE_BYTES else _decoding_large:
            decoded = signal.decode(body, content_type)
            claim(max(decoded.unpacked_bytes - len(body), 0))
        return decoded
    except TooLargeError as error:
        raise RefusedError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error)) from None
    except UndecodableError as error:
        raise RefusedError(HTTPStatus.BAD_REQUEST, str(error)) from None
    except Overloaded as error:
        raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, str(error), OVERLOAD_WAIT_SECONDS) from None
    except OSError:
        raise RefusedError(
            HTTPStatus.SERVICE_UNAVAILABLE, "The body did not arrive whole", OVERLOAD_WAIT_SECONDS
        ) from None


def _joined(chunks: Iterable[bytes], claim: Callable[[int], None]) -> bytes:
    # Closes the buffer on a refusal, or the error's traceback would keep it until the next garbage collection.
    with BytesIO() as held:
        for chunk in limited(iter(chunks), MAX_BODY_BYTES):
            claim(len(chunk))
            held.write(chunk)
        body = held.getvalue()
    if (actual := sniff_encoding(body)) != "identity":
        raise UndecodableError(f"The body is compressed with {actual}, which Content-Encoding must say")
    return body
