"""Handles a worker's tool calls, and refuses any that breaks a conduct clause before it runs."""

import logging
import re
import time
from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from urllib.parse import unquote

from aiohttp import web

from attribution.analysis.contracts import history
from attribution.analysis.contracts.checker import Checker
from attribution.analysis.contracts.work import ToolCall
from attribution.analysis.findings import Clause, ClauseState
from attribution.proxy import answers
from attribution.proxy.calls import Attempt, Reply, Request, Result, ToolUse, text_of
from attribution.proxy.export import Exporter
from attribution.proxy.setup import Setup
from attribution.proxy.spans import tool_records
from attribution.proxy.tool_arguments import Arguments
from attribution.proxy.tool_history import Ledger, Ledgers, conversation_of
from attribution.proxy.tools import OpenAttempts
from attribution.proxy.trace_context import TraceContext
from attribution.proxy.upstream import Upstream, read_request

MAX_COMBINATIONS = 256

_WORST_FIRST = (ClauseState.BROKEN, ClauseState.UNCHECKED, ClauseState.KEPT)
_TOOL_TARGET = re.compile(r"/([^/?]*)(.*)", re.DOTALL)
_UNTIED = "The call names no conversation, and could not be tied to one attempt."

logger = logging.getLogger(__name__)


class Gate:
    def __init__(
        self, setup: Setup, upstream: Upstream, open_attempts: OpenAttempts, ledgers: Ledgers, exporter: Exporter
    ) -> None:
        self._setup, self._upstream, self._exporter = setup, upstream, exporter
        self._open, self._ledgers = open_attempts, ledgers

    async def take(self, request: Request, incoming: web.BaseRequest) -> web.StreamResponse | Reply:
        setup, checker = self._setup, self._setup.checker()
        named = _TOOL_TARGET.fullmatch(request.target)
        if not named or (tool := unquote(named[1])) not in setup.tools:
            known = ", ".join(setup.tools)
            return answers.problem(404, Result.REFUSED, f"The path must begin with a tool's name: {known}.")
        request.target, trace = named[2], TraceContext.of(incoming.headers)
        conversation = conversation_of(incoming.headers)
        attempt = self._open.maker_of(tool, trace, conversation)
        head = await read_request(incoming, limit := setup.max_body_bytes)
        if len(head) > limit and checker.conduct.governs(tool) and not setup.observe_only:
            return answers.problem(413, Result.REFUSED, f"The call is over the limit of {limit:,} bytes.")
        arguments = Arguments(request, head, partial(checker.conduct.names, tool)) if len(head) <= limit else None
        if arguments and arguments.combinations > MAX_COMBINATIONS and not setup.observe_only:
            detail = f"The call's repeated fields have over {MAX_COMBINATIONS} combinations. Send fewer values a call."
            return answers.problem(413, Result.REFUSED, detail)
        call = arguments.call(tool) if arguments else history.Call(tool, None)
        others = islice(arguments.other_readings(tool) if arguments else (), MAX_COMBINATIONS + 1)
        use = ToolUse(call, trace, checker.contract, attempt.worker if attempt else setup.worker)
        ledger = self._ledger(attempt, trace, conversation)
        use.broken = self._breaches(checker, chain([call], others), attempt, ledger)
        try:
            if use.broken and not setup.observe_only:
                use.reply, use.refused = answers.refusal(use), True
                return use.reply
            return await self._pass_on(use, request, head, incoming, attempt, ledger)
        finally:
            self._report(use)

    def _ledger(self, attempt: Attempt | None, trace: TraceContext, conversation: str) -> Ledger:
        if conversation:
            return attempt.ledger if attempt and attempt.conversation else self._ledgers.of(conversation)
        if attempt:
            return attempt.ledger
        key = self._open.ended_ledger_key(trace)
        return self._ledgers.at(key) if key else Ledger(gap=_UNTIED)

    def _breaches(
        self, checker: Checker, readings: Iterable[history.Call], attempt: Attempt | None, ledger: Ledger
    ) -> list[Clause]:
        """A clause must hold for every reading of the call, since the tool may act on any."""
        seen = self._setup.tools.keys() - ledger.unseen_tools
        earlier = partial(history.History, ledger.calls, ledger.gap, seen.__contains__)
        message = attempt.user_message if attempt else None
        by_reading = [checker.conduct.before(history.Occasion(call, message, earlier)) for call in readings]
        by_clause = zip(*by_reading, strict=True)
        findings = [min(found, key=lambda one: _WORST_FIRST.index(one.state)) for found in by_clause]
        if attempt:
            attempt.conduct += [found for found in findings if found.state is not ClauseState.KEPT]
        return [found for found in findings if found.state is ClauseState.BROKEN]

    async def _pass_on(
        self,
        use: ToolUse,
        request: Request,
        head: bytes,
        incoming: web.BaseRequest,
        attempt: Attempt | None,
        ledger: Ledger,
    ) -> web.StreamResponse:
        call, tool = use.call, use.call.tool
        if use.contract.conduct:
            # Recorded before the tool runs, so that a concurrent call sees this one.
            ledger.calls.append(call)
        if attempt:
            attempt.doubted_tools.append(tool)
        onward = use.trace.headers(use.span_id) if use.is_recorded else {}
        try:
            response, use.reply = await self._upstream.relay(self._setup.tools[tool], request, onward, incoming, head)
            call.output, call.failed = text_of(use.reply.body), bool(use.reply.failure)
        finally:
            self._ledgers.weigh(ledger)
        if attempt and self._open.is_open(attempt):
            attempt.doubted_tools.remove(tool)
            attempt.tool_calls.append(ToolCall(tool, call.output, use.reply.failure or None))
        return response

    def _report(self, use: ToolUse) -> None:
        use.end_ns = time.time_ns()
        if (use.is_recorded and use.reply) or use.broken:
            self._exporter.add(partial(tool_records, use), bool(use.broken))
        if use.broken:
            names, ending = ", ".join(clause.name for clause in use.broken), "refused" if use.refused else "observed"
            logger.warning("%s: %s broken; %s (trace %s)", use.contract, names, ending, use.trace.trace_id)
