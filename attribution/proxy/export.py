"""Takes records off the request path, writes them to the spool, and sends the spool to Backtrail over OTLP/HTTP."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress

import aiohttp

from attribution.proxy.setup import MEBIBYTE, Setup
from attribution.proxy.spans import resource_of
from attribution.proxy.spool import Spool
from ingest.otlp import PROTOBUF, UndecodableError, decode_logs, decode_traces, encode_logs, encode_traces
from ingest.records import Records

BATCH_SECONDS = 0.5
# The last call goes past this, and nginx refuses a body over 1 MiB by default.
BATCH_BYTES = MEBIBYTE // 2
MAX_WAITING_CALLS = 10_000
SEND_SECONDS = 30
LONGEST_PAUSE_SECONDS = 5
PARTING_SECONDS = 2

logger = logging.getLogger(__name__)


class Exporter:
    def __init__(self, session: aiohttp.ClientSession, setup: Setup) -> None:
        self._session, self._setup = session, setup
        self._spool = Spool(setup.spool, setup.max_spool_bytes)
        self._resource = resource_of(setup.worker)
        self._waiting: deque[Callable[[], Records]] = deque()
        self._has_waiting, self._is_due, self._has_spooled = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._is_stopping = False
        self._problem = ""

    def add(self, records: Callable[[], Records], has_violation: bool = False) -> None:
        """`records` is called later. A violation is written at once, without waiting for a batch."""
        if len(self._waiting) >= MAX_WAITING_CALLS and not has_violation:
            self._note("The spool's disk is not keeping up, so the spans of healthy calls are dropped.")
            return
        self._waiting.append(records)
        self._has_waiting.set()
        if has_violation:
            self._is_due.set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        writer, sender = asyncio.create_task(self._keep_writing()), asyncio.create_task(self._keep_sending())
        try:
            yield
        finally:
            self._is_stopping = True
            self._has_waiting.set()
            self._is_due.set()
            await writer
            sender.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._send_spool(), PARTING_SECONDS)

    async def _keep_writing(self) -> None:
        while self._waiting or not self._is_stopping:
            if not self._waiting:
                self._has_waiting.clear()
                await self._has_waiting.wait()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._is_due.wait(), BATCH_SECONDS)
                self._is_due.clear()
            try:
                await self._write_batch()
            except Exception:
                # One bad batch must not end the reporting for good.
                logger.exception("A batch of spans was lost.")

    async def _write_batch(self) -> None:
        """Protobuf messages that are joined end to end read as one."""
        bodies: dict[tuple[str, bool], bytearray] = {}
        while self._waiting and sum(map(len, bodies.values())) < BATCH_BYTES:
            try:
                for kind, encoded in self._encoded(self._waiting.popleft()()):
                    bodies.setdefault(kind, bytearray()).extend(encoded)
            except Exception:
                logger.exception("The spans of one call were lost.")
            # One call at a time, so that a request never waits behind a whole batch.
            await asyncio.sleep(0)
        for (signal, has_violation), body in bodies.items():
            try:
                await asyncio.to_thread(self._spool.add, signal, bytes(body), has_violation)
            except OSError as error:
                outcome = "sent directly" if await self._send(signal, bytes(body)) else "lost"
                logger.error("The spool cannot be written (%s), so a batch was %s.", error.strerror, outcome)
        self._has_spooled.set()

    def _encoded(self, records: Records) -> Iterator[tuple[tuple[str, bool], bytes]]:
        """Each body with its signal, and whether it holds a violation."""
        for span in records.spans:
            span.resource = self._resource
        for event in records.events:
            event.resource = self._resource
        if records.spans:
            yield ("traces", any(span.events for span in records.spans)), encode_traces(records.spans)
        if records.events:
            yield ("logs", True), encode_logs(records.events)

    async def _keep_sending(self) -> None:
        pause = 0.25
        while True:
            self._has_spooled.clear()
            if await self._send_spool():
                pause = 0.25
                await self._has_spooled.wait()
            else:
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    async def _send_spool(self) -> bool:
        """Returns whether the spool was emptied. Resending is safe, since Backtrail stores each span once."""
        while path := self._spool.next():
            try:
                with suppress(FileNotFoundError):
                    if not await self._send(path.suffix.removeprefix("."), await asyncio.to_thread(path.read_bytes)):
                        return False
                await asyncio.to_thread(self._spool.remove, path)
            except OSError as error:
                self._note(f"The spool cannot be read: {error}")
                return False
        return True

    async def _send(self, signal: str, body: bytes) -> bool:
        """False if it should be tried again."""
        setup = self._setup
        if not setup.ingest_key:
            return False
        url = f"{setup.backtrail_url}/v1/{signal}"
        headers = {"Authorization": f"Bearer {setup.ingest_key}", "Content-Type": PROTOBUF}
        try:
            async with (
                asyncio.timeout(SEND_SECONDS),
                self._session.post(url, data=body, headers=headers, allow_redirects=False) as response,
            ):
                await response.read()
        except (aiohttp.ClientError, TimeoutError):
            self._note(f"Backtrail cannot be reached. Spans and violations are kept in {setup.spool}.")
            return False
        if response.status == 413 and (halves := await asyncio.to_thread(_halves, signal, body)):
            return await self._send(signal, halves[0]) and await self._send(signal, halves[1])
        # The same bytes could never succeed. A wrong key or address, though, can be put right: a 400 that is not OTLP,
        # or a 200 with a page, comes from some other server.
        if response.status == 413 or (response.status == 400 and response.content_type == PROTOBUF):
            logger.error("Backtrail refused a batch with status %d, so it was dropped.", response.status)
        elif response.status >= 300 or response.content_type == "text/html":
            hint = "; check BACKTRAIL_URL and BACKTRAIL_API_KEY" * (response.status < 429)
            self._note(f"Backtrail answered {response.status}{hint}. Spans and violations are kept in {setup.spool}.")
            return False
        elif self._problem:
            self._problem = ""
            logger.info("Spans are reaching Backtrail again.")
        return True

    def _note(self, problem: str) -> None:
        if problem != self._problem:
            logger.warning(problem)
        self._problem = problem


def _halves(signal: str, body: bytes) -> list[bytes]:
    """Empty if the batch cannot be split."""
    try:
        records = (decode_traces if signal == "traces" else decode_logs)(body, PROTOBUF).records
    except UndecodableError:
        return []
    if not (middle := len(records) // 2):
        return []
    halves = slice(middle), slice(middle, None)
    return [encode_traces(records.spans[half]) + encode_logs(records.events[half]) for half in halves]
