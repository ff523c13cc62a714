"""The OTLP/gRPC receiver. Only a process that listens imports this module, and with it the gRPC library."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from threading import Thread
from typing import Any, NoReturn, TypeVar

import grpc
from django.db import close_old_connections
from django.utils.datastructures import CaseInsensitiveMapping
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from attribution.sources.memory_budget import Budget
from attribution.sources.models import Source
from attribution.sources.otlp import OVERLOAD_WAIT_SECONDS, RefusedError, ingest_key, receive, refusing_in_outages
from ingest.compression import MAX_BODY_BYTES
from ingest.otlp import PROTOBUF
from ingest.otlp.export_kinds import SIGNALS, Signal

Result = TypeVar("Result")
Context = grpc.aio.ServicerContext

# Each thread may hold a database connection. A call holds no thread while it waits for its message.
THREADS = 16
MESSAGE_SECONDS = 120
WAITING = Budget(2 * MAX_BODY_BYTES)
SERVICES = {
    "opentelemetry.proto.collector.trace.v1.TraceService": SIGNALS["traces"],
    "opentelemetry.proto.collector.logs.v1.LogsService": SIGNALS["logs"],
    "opentelemetry.proto.collector.metrics.v1.MetricsService": SIGNALS["metrics"],
}
_FINAL_CODES = {
    HTTPStatus.BAD_REQUEST: grpc.StatusCode.INVALID_ARGUMENT,
    HTTPStatus.UNAUTHORIZED: grpc.StatusCode.UNAUTHENTICATED,
    HTTPStatus.FORBIDDEN: grpc.StatusCode.PERMISSION_DENIED,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: grpc.StatusCode.RESOURCE_EXHAUSTED,
}

logger = logging.getLogger(__name__)
_threads = ThreadPoolExecutor(THREADS, "otlp-grpc")


def start(address: str, shared: bool) -> Callable[[], None]:
    """Listens on HOST:PORT until the result is dropped or called. Raises RuntimeError if it cannot."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="otlp-grpc-loop", daemon=True).start()
    server = asyncio.run_coroutine_threadsafe(_listen(address, shared), loop).result()
    return lambda: asyncio.run_coroutine_threadsafe(server.stop(None), loop).result()


async def _listen(address: str, shared: bool) -> grpc.aio.Server:
    options = [("grpc.so_reuseport", int(shared)), ("grpc.max_receive_message_length", MAX_BODY_BYTES)]
    # Handling the unary call as a stream of one message lets us check the key before reading the body.
    handlers = [
        grpc.method_handlers_generic_handler(
            name, {"Export": grpc.stream_unary_rpc_method_handler(partial(_export, signal))}
        )
        for name, signal in SERVICES.items()
    ]
    server = grpc.aio.server(handlers=handlers, options=options)
    server.add_insecure_port(address)
    await server.start()
    return server


async def _export(signal: Signal, messages: AsyncIterator[bytes], context: Context[bytes, bytes]) -> bytes:
    headers = CaseInsensitiveMapping({name: str(value) for name, value in context.invocation_metadata() or ()})
    try:
        await _in_thread(ingest_key, headers)
        body = await _message(messages)
        with refusing_in_outages(), WAITING.share() as claim:
            claim(len(body or b""))
            response = await _in_thread(receive, Source.OTLP_GRPC, signal, headers, partial(_open, body))
        return response.SerializeToString()
    except RefusedError as error:
        await _refuse(context, error)
    except Exception:
        # The library would send the exception's text to the caller.
        logger.exception("An OTLP/gRPC export failed")
        await context.abort(grpc.StatusCode.INTERNAL, "The export failed; the server's log says why")


async def _in_thread(work: Callable[..., Result], *arguments: Any) -> Result:
    def run() -> Result:
        close_old_connections()
        return work(*arguments)

    return await asyncio.get_running_loop().run_in_executor(_threads, run)


async def _message(messages: AsyncIterator[bytes]) -> bytes | None:
    try:
        async with asyncio.timeout(MESSAGE_SECONDS):
            return await anext(messages, None)
    except TimeoutError:
        raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "No message arrived", OVERLOAD_WAIT_SECONDS) from None


def _open(body: bytes | None) -> tuple[str, list[bytes]]:
    if body is None:
        problem = f"The message was cut off, damaged, or larger than {MAX_BODY_BYTES >> 20} MiB"
        raise RefusedError(HTTPStatus.BAD_REQUEST, problem)
    return PROTOBUF, [body]


async def _refuse(context: Context[bytes, bytes], refusal: RefusedError) -> NoReturn:
    if not refusal.retry_after:
        await context.abort(_FINAL_CODES[refusal.status], str(refusal))
    code, retry = grpc.StatusCode.UNAVAILABLE, RetryInfo(retry_delay={"seconds": refusal.retry_after})
    status = Status(code=code.value[0], message=str(refusal))
    status.details.add().Pack(retry)
    # The Collector reads the delay from the status, and Python's exporter from a trailer of its own.
    context.set_trailing_metadata(
        (
            ("grpc-status-details-bin", status.SerializeToString()),
            ("google.rpc.retryinfo-bin", retry.SerializeToString()),
        )
    )
    await context.abort(code, str(refusal))
