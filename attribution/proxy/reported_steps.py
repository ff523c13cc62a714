"""The steps of an attempt, as the worker's own instrumentation has reported them to Backtrail."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import aiohttp

from attribution.analysis.contracts.work import ToolCall, Work
from attribution.analysis.dialects import kinds
from attribution.analysis.model import LLM_STEP, TOOL_STEP
from attribution.analysis.runs.assemble import build_run
from attribution.analysis.runs.reading import classified_nodes
from attribution.analysis.spending import spend_of
from attribution.proxy.setup import MEBIBYTE, Setup
from attribution.proxy.upstream import read_up_to
from ingest.json_text import NOT_JSON, from_json
from ingest.records import STATUS_ERROR, STATUS_UNSET, Event, Records, Span, SpanEvent
from ingest.times import to_ns

MAX_TRACE_BYTES = 32 * MEBIBYTE
REQUEST_SECONDS = 2
REST_AFTER_FAILURE_SECONDS = 5
# A worker whose spans never come must not cost every call the whole wait.
MISSES_BEFORE_REST, REST_AFTER_MISSES_SECONDS = 3, 60

logger = logging.getLogger(__name__)

NOTHING_HELD = Work(tool_calls=(), ended=False)


@dataclass(slots=True)
class _Misses:
    in_a_row: int = 0
    latest: float = 0


class ReportedSteps:
    def __init__(self, session: aiohttp.ClientSession, setup: Setup) -> None:
        self._session, self._setup = session, setup
        self._resting_until = 0.0
        self._misses = {worker: _Misses() for worker in setup.workers}

    async def arriving(self, worker: str, trace_id: str, span_id: str) -> AsyncIterator[Work]:
        """Polls for the attempt's steps.

        They have `ended` once the worker's agent span, which is sent last, arrives.
        """
        misses, now = self._misses[worker], time.monotonic()
        waits = misses.in_a_row < MISSES_BEFORE_REST or now - misses.latest > REST_AFTER_MISSES_SECONDS
        deadline, pause = now + waits * self._setup.evidence_wait_seconds, 0.05
        while (trace := await self._trace(trace_id)) is not None:
            held = await asyncio.to_thread(_work_below, trace, span_id) if trace else NOTHING_HELD
            now = time.monotonic()
            if held is not NOTHING_HELD:
                misses.in_a_row = 0
                yield held
            elif now >= deadline and waits:
                misses.in_a_row, misses.latest = misses.in_a_row + 1, now
            if held.ended or now >= deadline:
                return
            await asyncio.sleep(min(pause, deadline - now))
            pause = min(2 * pause, 0.5)

    async def _trace(self, trace_id: str) -> dict[str, Any] | None:
        """Empty when nothing of it has arrived, and None when Backtrail cannot say."""
        setup = self._setup
        if not setup.read_key or time.monotonic() < self._resting_until:
            return None
        url, headers = f"{setup.backtrail_url}/api/v1/traces/{trace_id}", {"Authorization": f"Bearer {setup.read_key}"}
        try:
            async with (
                asyncio.timeout(REQUEST_SECONDS),
                self._session.get(url, headers=headers, allow_redirects=False) as response,
            ):
                body = await read_up_to(response.content, MAX_TRACE_BYTES)
            if response.status == 404:
                return {}
            if response.status == 200:
                return {"spans": [], "events": []} | from_json(body) if len(body) <= MAX_TRACE_BYTES else None
            hint = "; set BACKTRAIL_READ_KEY to a key that may read" * (response.status in (401, 403))
            problem = f"answered {response.status}{hint}"
        except (aiohttp.ClientError, TimeoutError, *NOT_JSON) as error:
            problem = f"gave no trace ({type(error).__name__})"
        logger.warning("Evidence that Backtrail holds is unchecked for now: it %s.", problem)
        self._resting_until = time.monotonic() + REST_AFTER_FAILURE_SECONDS
        return None


def _work_below(trace: dict[str, Any], span_id: str) -> Work:
    records = _records_below(trace, span_id)
    if not records.spans:
        return NOTHING_HELD
    run = build_run(records)
    ended = any(node.kind is kinds.AGENT for node in classified_nodes(records))
    if not ended and not run.steps:
        return NOTHING_HELD
    spend = spend_of(run)
    return Work(
        tool_calls=[ToolCall.of(step) for step in run.steps if step.kind is TOOL_STEP],
        tokens=spend.tokens,
        model_calls=sum(step.kind is LLM_STEP for step in run.steps) or None,
        ended=ended,
        uncounted=spend.uncounted,
        untraced=not run.steps,
    )


def _records_below(trace: dict[str, Any], span_id: str) -> Records:
    """The API lists parents before their children."""
    below, spans = {span_id}, []
    for span in trace["spans"]:
        if span["parent_span_id"] in below:
            below.add(span["span_id"])
            spans.append(_span(trace["trace_id"], span))
    events = [
        Event(trace["trace_id"], e["span_id"], str(n), e["name"], _ns(e["time"]), e["attributes"], e["body"])
        for n, e in enumerate(trace["events"])
        if e["span_id"] in below
    ]
    return Records(spans, events)


def _span(trace_id: str, span: dict[str, Any]) -> Span:
    return Span(
        trace_id,
        span["span_id"],
        span["parent_span_id"],
        span["name"],
        _ns(span["started_at"]),
        _ns(span["ended_at"]),
        span["attributes"],
        [SpanEvent(event["name"], _ns(event["time"]), event["attributes"]) for event in span["events"]],
        status=STATUS_ERROR if span["status"] == "error" else STATUS_UNSET,
        status_message=span["status_message"],
        resource=span["resource"],
        scope=span["scope"],
    )


def _ns(moment: str) -> int:
    return to_ns(datetime.fromisoformat(moment))
