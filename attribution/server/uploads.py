"""Receives request bodies on the event loop, so that a sender who waits holds no thread and only bounded memory."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BytesIO, RawIOBase
from typing import IO, Any, cast

from ingest.compression import MAX_BODY_BYTES

Receive = Callable[[], Awaitable[Mapping[str, Any]]]

SILENCE_SECONDS = 30
HELD_BYTES = 160 * 2**20
# The bytes charged for an open connection, which also bounds their number.
CONNECTION_BYTES = 2**16
# When room is short, an upload that has taken longer than this gives way to newer ones.
PATIENCE_SECONDS = 2
# A refused body is still read for a while, since a client cut off mid-send never sees the answer.
READ_BYTES = 2 * MAX_BODY_BYTES
REFUSED_SECONDS = 10  # As long as an OTLP exporter waits by default.


class _Missing(RawIOBase):
    def readinto(self, buffer: object) -> int:
        raise OSError("The body did not arrive whole")


class Upload:
    """A body that did not arrive whole fails when it is read, so that each view refuses it in its own format."""

    def __init__(self) -> None:
        self.size = 0
        self.whole = False
        self.kept: BytesIO | None = BytesIO()
        self.began = asyncio.get_running_loop().time()

    def stream(self) -> IO[bytes]:
        if self.kept is None or not self.whole:
            return cast(IO[bytes], _Missing())
        self.kept.seek(0)
        return self.kept


class Uploads:
    def __init__(self, held_bytes: int = HELD_BYTES) -> None:
        self._room = held_bytes
        self._held: dict[Upload, int] = {}
        self._arriving: dict[Upload, asyncio.Timeout] = {}  # Oldest first.

    @contextmanager
    def holding(self) -> Iterator[Upload]:
        upload = Upload()
        try:
            yield upload
        finally:
            self._let_go(upload)

    async def fill(self, upload: Upload, receive: Receive) -> None:
        with suppress(TimeoutError):
            try:
                async with asyncio.timeout(SILENCE_SECONDS) as deadline:
                    self._arriving[upload] = deadline
                    self._claim(upload, CONNECTION_BYTES)
                    await self._read(upload, receive)
            finally:
                self._arriving.pop(upload, None)

    async def _read(self, upload: Upload, receive: Receive) -> None:
        while (message := await receive())["type"] == "http.request":
            chunk = message.get("body", b"")
            # One chunk past the limit is enough for the view to say that it is too large.
            if upload.size <= MAX_BODY_BYTES and self._claim(upload, len(chunk)) and upload.kept:
                upload.kept.write(chunk)
            upload.size += len(chunk)
            if not message.get("more_body") or upload.size > READ_BYTES:
                upload.whole = True
                return
            if (deadline := self._arriving.get(upload)) and not deadline.expired():
                deadline.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)

    def _claim(self, upload: Upload, size: int) -> bool:
        now = asyncio.get_running_loop().time()
        while upload.kept and size > self._room:
            oldest = next(iter(self._arriving))
            if now - oldest.began < PATIENCE_SECONDS:
                self._let_go(upload)
            else:
                self._let_go(oldest)
                if not (deadline := self._arriving.pop(oldest)).expired():
                    deadline.reschedule(now + REFUSED_SECONDS)
        if upload.kept:
            self._room -= size
            self._held[upload] = self._held.get(upload, 0) + size
        return upload.kept is not None

    def _let_go(self, upload: Upload) -> None:
        self._room += self._held.pop(upload, 0)
        if upload.kept:
            upload.kept.close()
        upload.kept = None
