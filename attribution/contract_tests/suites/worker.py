"""Calls a worker and judges its reply, both as the proxy does."""

import asyncio
import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import aiohttp
from multidict import CIMultiDict

from attribution.analysis.contracts.checker import Checker
from attribution.analysis.contracts.work import Work
from attribution.analysis.findings import Clause, ClauseState, ViolationType
from attribution.proxy import calls
from attribution.proxy.answers import RESULT_HEADER
from attribution.proxy.judge import check_input, check_reply
from attribution.proxy.trace_context import TraceContext, new_span_id
from attribution.proxy.upstream import Upstream, new_session

DEFAULT_TIMEOUT_SECONDS = 60
MAX_SILENCES = 3
SHOWN_CHARACTERS = 3000
HEADERS = {"Content-Type": "application/json", "Accept": "application/json", "Backtrail-Test": "true"}
REPLY = "reply"

Send = Callable[[calls.Request, Mapping[str, str], float], calls.Reply]


@dataclass(frozen=True, slots=True)
class Exchange:
    output: str = ""
    clauses: list[Clause] = field(default_factory=list)
    seconds: float = 0
    obstacle: str = ""  # Why the worker could not be tested.

    @property
    def broken(self) -> list[Clause]:
        return [clause for clause in self.clauses if clause.state is ClauseState.BROKEN]

    @property
    def checked(self) -> list[str]:
        return [clause.name for clause in self.clauses if clause.state is not ClauseState.UNCHECKED]


def encoded(value: Any) -> bytes:
    # Half a surrogate pair is sent as its escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


@contextmanager
def connection(url: str, headers: Mapping[str, str], max_reply_bytes: int) -> Iterator[Send]:
    async def opened() -> aiohttp.ClientSession:
        return new_session()

    def send(request: calls.Request, trace: Mapping[str, str], seconds: float) -> calls.Reply:
        request.headers.update(headers)
        return loop.run(Upstream(session, max_reply_bytes, ()).fetch(url, request, trace, seconds))

    with asyncio.Runner() as loop:
        session = loop.run(opened())
        try:
            yield send
        finally:
            loop.run(session.close())


class Worker:
    """Sends each distinct input once and caches the reply, so suites share calls and shrinking is repeatable."""

    def __init__(self, checker: Checker, send: Send, timeout: float | None = None) -> None:
        self.contract, self._checker, self._send = checker.contract, checker, send
        # Twice the latency budget, so that a slow reply is reported with its real duration.
        self._timeout = timeout or 2 * self.contract.limits.get("latency_ms", 0) / 1000 or DEFAULT_TIMEOUT_SECONDS
        self._exchanges: dict[bytes, Exchange] = {}
        self._silences = 0

    @property
    def calls(self) -> int:
        return len(self._exchanges)

    def objection(self, value: Any) -> str:
        """Why the precondition refuses an input, if it does."""
        clauses = check_input(self._checker, encoded(value))
        return "; ".join(clause.message for clause in clauses if clause.state is ClauseState.BROKEN)

    def ask(self, value: Any, kept_characters: int | None = None) -> Exchange:
        """The reply is judged whole, however little of it is kept."""
        body = encoded(value)
        if body not in self._exchanges:
            if self._silences >= MAX_SILENCES:
                return Exchange(obstacle=f"not sent, since the last {MAX_SILENCES} calls got no reply")
            exchange = self._call(body)
            self._exchanges[body] = replace(exchange, output=exchange.output[:kept_characters])
        return self._exchanges[body]

    def _call(self, body: bytes) -> Exchange:
        # Marked as not sampled, which keeps a test's spans off the board.
        trace = TraceContext(TraceContext.of({}).trace_id, sampled=False)
        call = calls.Call(calls.Request("POST", "", CIMultiDict(HEADERS), body), trace, self._checker)
        began = time.perf_counter()
        reply = self._send(call.request, trace.headers(new_span_id()), self._timeout)
        seconds = time.perf_counter() - began
        self._silences = self._silences + 1 if reply.error and reply.status == 504 else 0
        if reply.is_denial:
            return Exchange(obstacle=f"the worker {reply.failure}; give its credentials with --header")
        if reply.error.startswith("could not be reached"):
            return Exchange(obstacle=f"the worker {reply.error}")
        clauses = check_reply(call, reply, Work(latency_ms=seconds * 1000))
        if reply.failure:
            clauses = [replace(clause, name=REPLY) for clause in clauses]
        else:
            clauses.append(_answered_itself(reply))
        return Exchange(calls.text_of(reply.body) or "", clauses, seconds)


def _answered_itself(reply: calls.Reply) -> Clause:
    """Fails a reply that came from a proxy's remedy, which would hide a broken worker."""
    result = reply.headers.get(RESULT_HEADER)
    if result in (calls.Result.RETRIED, calls.Result.FALLBACK, calls.Result.STALE):
        message = f"the worker broke its contract, and a proxy answered in its place ({result})"
        return Clause(REPLY, ViolationType.OBLIGATION_FAIL, ClauseState.BROKEN, message)
    return Clause(REPLY, ViolationType.OBLIGATION_FAIL, ClauseState.KEPT)


def transcript(value: Any, exchange: Exchange) -> str:
    return (
        f"input: {encoded(value).decode()[:SHOWN_CHARACTERS]}\nreply: {exchange.output[:SHOWN_CHARACTERS] or '(none)'}"
    )
