"""The ASGI application. The event loop does all the waiting on clients, and Django answers in threads.

Django's own handler starts a thread, and so a database connection, for each request. It also reads a streamed answer
into memory, and takes a body of any size.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

from django.conf import settings
from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.http import FileResponse, HttpResponseBadRequest, HttpResponseBase

from attribution.server.uploads import Receive, Upload, Uploads
from ingest.store.client import REQUEST_SECONDS, query_time_limit

Message = Mapping[str, Any]
Send = Callable[[Message], Awaitable[None]]

# Exporters wait together for one insert, so they need many threads. Pages have their own, and cannot use them up.
THREADS = {"ingest": 96, "other": 32, "health": 2}
# Each may hold a connection, of which PostgreSQL allows 100 by default.
THREADS_WITH_POSTGRESQL = {"ingest": 20, "other": 12, "health": 1}
# How long a client may leave an answer unread.
UNREAD_SECONDS = 120


class Application:
    def __init__(self, on_shutdown: Callable[[], None]) -> None:
        self._on_shutdown = on_shutdown
        self._django = BaseHandler()
        self._django.load_middleware()
        self._uploads = Uploads()
        counts = THREADS_WITH_POSTGRESQL if settings.DATABASE_URL else THREADS
        self._threads = {kind: ThreadPoolExecutor(count, f"{kind}-request") for kind, count in counts.items()}

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
            return
        loop = asyncio.get_running_loop()

        async def send_in_time(*messages: Message) -> None:
            async with asyncio.timeout(UNREAD_SECONDS):
                for message in messages:
                    await send(message)

        with suppress(TimeoutError, ConnectionError), self._uploads.holding() as upload:
            if scope["method"] in ("GET", "HEAD"):
                upload.whole = True
            else:
                await self._uploads.fill(upload, receive)

            def stream(message: Message) -> None:
                asyncio.run_coroutine_threadsafe(send_in_time(message), loop).result()

            rest = await loop.run_in_executor(self._threads[_kind(scope)], self._answer, scope, upload, stream)
            await send_in_time(*rest)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self._on_shutdown()
        await send({"type": "lifespan.shutdown.complete"})

    def _answer(self, scope: dict[str, Any], upload: Upload, stream: Callable[[Message], None]) -> list[Message]:
        """Returns what is left to send. A stream may hold a lock or a transaction, so it stays in its thread."""
        signals.request_started.send(sender=type(self), scope=scope)
        with closing(self._response(scope, upload)) as response:
            chunks: Any = () if scope["method"] == "HEAD" else response
            if not response.streaming or isinstance(response, FileResponse):
                body = b"".join(chunks)
                if chunks is response:
                    response.headers.setdefault("Content-Length", str(len(body)))
                return [_start(response), {"type": "http.response.body", "body": body}]
            stream(_start(response))
            for chunk in chunks:
                stream({"type": "http.response.body", "body": chunk, "more_body": True})
            return [{"type": "http.response.body"}]

    def _response(self, scope: dict[str, Any], upload: Upload) -> HttpResponseBase:
        try:
            request = ASGIRequest(scope, upload.stream())
        except UnicodeDecodeError:
            return HttpResponseBadRequest("The address is not UTF-8.")
        # Django and DRF take a body that came in chunks, with no length, for an empty one.
        request.META["CONTENT_LENGTH"] = str(upload.size if upload.whole else upload.size + 1)
        with query_time_limit(REQUEST_SECONDS):
            return self._django.get_response(request)


def _kind(scope: dict[str, Any]) -> str:
    if scope["method"] == "POST" and scope["path"].startswith(("/v1/", "/api/v1/violations")):
        return "ingest"
    return "health" if scope["path"] == "/healthz" else "other"


def _start(response: HttpResponseBase) -> Message:
    headers = [*response.items(), *(("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values())]
    encoded = [(name.encode("ascii"), value.encode("latin-1")) for name, value in headers]
    return {"type": "http.response.start", "status": response.status_code, "headers": encoded}
