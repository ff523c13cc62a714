"""The proxy's two handlers: one for the worker's callers, and one for the worker's tool calls."""

import asyncio
import logging
import re
from collections.abc import Coroutine
from functools import partial
from typing import Any, TypeVar

import aiohttp
from aiohttp import web

from attribution.analysis.contracts.remedies import OBSERVE, join_path
from attribution.proxy.answer_cache import Deliveries, ReusedIdError, message_id_of
from attribution.proxy.answers import problem
from attribution.proxy.calls import Attempt, Call, Reply, Request, Result
from attribution.proxy.enforcement import Enforcer
from attribution.proxy.export import Exporter
from attribution.proxy.judge import Judge, check_input
from attribution.proxy.reported_steps import ReportedSteps
from attribution.proxy.setup import Setup
from attribution.proxy.spans import call_records
from attribution.proxy.tool_gate import Gate
from attribution.proxy.tool_history import Ledgers, conversation_of
from attribution.proxy.tools import OpenAttempts
from attribution.proxy.trace_context import TraceContext
from attribution.proxy.upstream import Upstream, read_request, timed_out

# Health probes and the like, which hand the worker no task.
_UNCHECKED_METHODS = ("GET", "HEAD", "OPTIONS")
_PARENT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.(?:[/\\;]|$)")

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Proxy:
    def __init__(self, setup: Setup, session: aiohttp.ClientSession, exporter: Exporter) -> None:
        self._setup, self._exporter = setup, exporter
        self._upstream = Upstream(session, setup.max_body_bytes, (setup.ingest_key, setup.read_key))
        self._open, self._deliveries = OpenAttempts(), Deliveries(setup.spool)
        self._judge = Judge(ReportedSteps(session, setup), frozenset(setup.tools))
        self._enforcer = Enforcer(setup, self._upstream, self._judge, self._open)
        self._ledgers = Ledgers()
        self._gate = Gate(setup, self._upstream, self._open, self._ledgers, exporter)
        self._unfinished: set[asyncio.Task[Any]] = set()

    async def take_call(self, incoming: web.BaseRequest) -> web.StreamResponse:
        request = self._request(incoming)
        if isinstance(request, Reply):
            return _response(request)
        if request.method in _UNCHECKED_METHODS and not incoming.body_exists:
            return (await self._upstream.relay(self._setup.workers[self._setup.worker], request, {}, incoming))[0]
        call = Call(request, TraceContext.of(incoming.headers), self._setup.checker(), message_id_of(request))
        if call.checker.contract.conduct:
            call.conversation = conversation_of(incoming.headers)
            call.ledger = self._ledgers.of(call.conversation or call.trace.trace_id)
        if self._setup.observe_only:
            return await self._observe(call, incoming)
        request.body = await read_request(incoming, limit := self._setup.max_body_bytes)
        if len(request.body) > limit:
            return _response(problem(413, Result.REFUSED, f"The request is over the limit of {limit:,} bytes."))
        # A caller that gives up must not stop a compensation, an escalation or the report.
        return _response(await asyncio.shield(self._run_to_completion(self._enforce(call))))

    async def take_tool_call(self, incoming: web.BaseRequest) -> web.StreamResponse:
        request = self._request(incoming)
        answer = request if isinstance(request, Reply) else await self._gate.take(request, incoming)
        return _response(answer) if isinstance(answer, Reply) else answer

    async def finish(self, seconds: float) -> None:
        if self._unfinished:
            await asyncio.wait(self._unfinished, timeout=seconds)

    def _run_to_completion(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._unfinished.add(task := asyncio.create_task(work))
        task.add_done_callback(self._unfinished.discard)
        return task

    def _request(self, incoming: web.BaseRequest) -> Request | Reply:
        """Returns a refusal if the request asks for another host, or a path outside the configured address."""
        target = incoming.raw_path
        if incoming.method == "CONNECT" or not target.startswith("/") or _PARENT_SEGMENT.search(incoming.path):
            return problem(400, Result.REFUSED, "Send a plain path. The proxy reaches only the addresses it was given.")
        if incoming.headers.get("Expect", "").lower() == "100-continue" and incoming.transport:
            incoming.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        headers = self._upstream.passed_on(incoming.headers)
        return Request(incoming.method, target, headers, address=incoming.remote or "")

    async def _enforce(self, call: Call) -> Reply:
        enforce = self._enforcer.enforce
        try:
            answer = await (self._deliveries.once(call, enforce) if call.message_id else enforce(call))
        except ReusedIdError as error:
            return problem(409, Result.REFUSED, str(error))
        self._report(call)
        return answer

    async def _observe(self, call: Call, incoming: web.BaseRequest) -> web.StreamResponse:
        attempt = call.begin(self._setup.worker)
        try:
            with self._open.during(call.trace, attempt) as trace:
                address = self._setup.workers[attempt.worker]
                response, reply = await self._upstream.relay(address, call.request, trace, incoming)
        except asyncio.CancelledError:
            # The caller gave up. Blame the worker only if it ran past the timeout that enforcing would use.
            if attempt.seconds > (patience := self._setup.patience(call.checker.contract)):
                self._note_observed(call, attempt, timed_out(patience))
            raise
        self._note_observed(call, attempt, reply)
        return response

    def _note_observed(self, call: Call, attempt: Attempt, reply: Reply) -> None:
        attempt.reply = call.finish(Result.OBSERVED, reply)
        call.remedies.append(OBSERVE)
        self._run_to_completion(self._check_late(call, attempt, reply))

    async def _check_late(self, call: Call, attempt: Attempt, reply: Reply) -> None:
        attempt.clauses = check_input(call.checker, call.request.body) + await self._judge.check(call, attempt, reply)
        self._report(call)

    def _report(self, call: Call) -> None:
        broken = [clause.name for attempt in call.attempts for clause in attempt.broken]
        self._exporter.add(partial(call_records, call), bool(broken))
        if broken:
            names, path = ", ".join(dict.fromkeys(broken)), join_path(call.remedies)
            logger.warning("%s: %s broken; %s (trace %s)", call.checker.contract, names, path, call.trace.trace_id)


def _response(reply: Reply) -> web.Response:
    return web.Response(status=reply.status, headers=reply.headers, body=reply.body)
