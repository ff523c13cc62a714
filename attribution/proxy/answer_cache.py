"""Answers that are given again: to a duplicate of a message, and as the last good result."""

import asyncio
import hashlib
import re
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache, TTLCache

from attribution.proxy.calls import Call, Reply, Request, Result
from attribution.proxy.delivered_messages import WorkedMessages
from attribution.proxy.setup import MEBIBYTE

MESSAGE_ID_HEADERS = ("Idempotency-Key", "Message-Id", "X-Message-Id")
MAX_BYTES = 64 * MEBIBYTE
DUPLICATE_SECONDS = 3600
# Callers do not share an id this long by chance, so it is one message even if the caller's token changed.
UNIQUE_ID_CHARACTERS = 16

# Headers that change when a caller sends a request again. Any other may identify the caller.
_PER_SENDING = re.compile(
    r"(?:x-amz-|x-ms-|x-goog-)?date|b3|x-b3-.*|x-datadog-.*|x-cloud-trace-context|newrelic|grpc-trace-bin"
    r"|idempotency-key|(?:.*-)?(?:trace(?:parent|state)?|(?:trace|request|correlation|message)-id"
    r"|(?:retry|delivery|attempt)-count|attempt|timeout(?:-ms)?)"
)
_ENTRY_BYTES = 1000


class Kept(NamedTuple):
    reply: Reply
    at: float
    task: bytes = b""
    result: Result = Result.PASSED

    def size(self) -> int:
        headers = sum(len(name) + len(value) for name, value in self.reply.headers.items())
        return _ENTRY_BYTES + headers + len(self.reply.body or b"")


class ReusedIdError(Exception):
    """The message id was used before, and there is no answer that this request may have."""


def message_id_of(request: Request) -> str:
    return next(filter(None, (request.headers.get(name) for name in MESSAGE_ID_HEADERS)), "")


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()


def _caller(request: Request) -> list[tuple[str, str]]:
    named = ((name.lower(), value) for name, value in request.headers.items())
    return sorted((header for header in named if not _PER_SENDING.fullmatch(header[0])), key=lambda header: header[0])


def _request_digest(request: Request) -> bytes:
    return _digest(request.method, request.target, hashlib.sha256(request.body or b"").digest())


def _mark(call: Call, task: bytes) -> bytes:
    return _digest(call.message_id, task, len(call.message_id) >= UNIQUE_ID_CHARACTERS or _caller(call.request))


class LastGoodResults:
    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._kept: LRUCache[bytes, Kept] = LRUCache(max_bytes, Kept.size)

    def keep(self, request: Request, reply: Reply) -> None:
        self._kept[self._key(request)] = Kept(reply, time.monotonic())

    def find(self, request: Request, max_age_seconds: float) -> tuple[Reply, float] | None:
        """Gives the answer together with its age in seconds."""
        kept = self._kept.get(self._key(request))
        return (kept.reply, age) if kept and (age := time.monotonic() - kept.at) < max_age_seconds else None

    @staticmethod
    def _key(request: Request) -> bytes:
        return _digest(request.address, _caller(request), _request_digest(request))


class Deliveries:
    """Passes each message to the worker once. A duplicate that arrives meanwhile waits for the same answer."""

    def __init__(self, folder: Path) -> None:
        self._worked = WorkedMessages(folder / "worked.sqlite3", DUPLICATE_SECONDS)
        self._done: TTLCache[bytes, Kept] = TTLCache(MAX_BYTES, DUPLICATE_SECONDS, getsizeof=Kept.size)
        self._working: dict[bytes, tuple[bytes, asyncio.Task[Kept]]] = {}

    async def once(self, call: Call, work: Callable[[Call], Awaitable[Reply]]) -> Reply:
        # Without the address, since a queue may hand a message to another host the second time.
        key, task = _digest(call.message_id, _caller(call.request)), _request_digest(call.request)
        kept = self._done.get(key)
        if kept is None and key not in self._working:
            if not (call.checker.contract.idempotent or self._worked.add(_mark(call, task))):
                raise ReusedIdError("This message was already worked, and its answer is not held for this caller.")
            self._working[key] = task, asyncio.create_task(self._first(key, task, call, work))
            return (await asyncio.shield(self._working[key][1])).reply
        if task != (kept.task if kept else self._working[key][0]):
            raise ReusedIdError("This message id was already used for another request.")
        kept = kept or await asyncio.shield(self._working[key][1])
        call.is_duplicate = True
        reply = Reply(kept.reply.status, kept.reply.headers.copy(), kept.reply.body)
        reply.headers["Backtrail-Duplicate"] = "true"
        return call.finish(kept.result, reply)

    async def _first(self, key: bytes, task: bytes, call: Call, work: Callable[[Call], Awaitable[Reply]]) -> Kept:
        try:
            kept = Kept(await work(call), time.monotonic(), task, call.result)
        finally:
            del self._working[key]
        if not call.checker.contract.idempotent and call.result is Result.DENIED:
            self._worked.remove(_mark(call, task))
        # Sending a failed message again is a retry, which only an idempotent contract allows.
        if not (kept.reply.failure and call.checker.contract.idempotent):
            self._done[key] = kept
        return kept
