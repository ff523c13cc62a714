"""Ties the tool calls that pass through the proxy to the attempt that made them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import FIFOCache

from attribution.proxy.calls import Attempt
from attribution.proxy.trace_context import ATTEMPT_KEY, TraceContext

_REMEMBERED_ATTEMPTS = 10_000


class OpenAttempts:
    def __init__(self) -> None:
        self._open: dict[str, tuple[str, Attempt]] = {}  # By span id, each with its trace id.
        # A worker that was given up on may go on working, and its calls are no evidence for the next attempt.
        # They still belong to its conversation, so each span id keeps the key of that ledger.
        self._closed: FIFOCache[str, bytes] = FIFOCache(_REMEMBERED_ATTEMPTS)

    @contextmanager
    def during(self, trace: TraceContext, attempt: Attempt) -> Iterator[dict[str, str]]:
        """Times the attempt, and gives the trace headers for the worker."""
        headers = trace.headers(attempt.span_id, is_attempt=True)
        self._open[attempt.span_id] = trace.trace_id, attempt
        began = time.perf_counter()
        try:
            yield headers
        finally:
            attempt.seconds = time.perf_counter() - began
            del self._open[attempt.span_id]
            self._closed[attempt.span_id] = attempt.ledger.key

    def is_open(self, attempt: Attempt) -> bool:
        return attempt.span_id in self._open

    def ended_ledger_key(self, trace: TraceContext) -> bytes:
        """Empty unless an attempt that has ended made the call."""
        return next((self._closed[span_id] for span_id in _named_spans(trace) if span_id in self._closed), b"")

    def maker_of(self, tool: str, trace: TraceContext, conversation: str) -> Attempt | None:
        """The attempt that made the call. If unknown, marks the tool as doubted on each attempt that may have."""
        for span_id in _named_spans(trace):
            if span_id in self._open:
                return self._open[span_id][1]
            if span_id in self._closed:
                return None
        in_trace = [attempt for trace_id, attempt in self._open.values() if trace_id == trace.trace_id]
        if len(in_trace) == 1:
            return in_trace[0]
        possible = in_trace or [attempt for _, attempt in self._open.values()]
        # A call that names its conversation is entered in that ledger, whichever attempt made it.
        named = [attempt for attempt in possible if conversation and attempt.conversation == conversation]
        for attempt in named or possible:
            if not named:
                attempt.ledger.unseen_tools.add(tool)
            if tool not in attempt.doubted_tools:
                attempt.doubted_tools.append(tool)
        return None


def _named_spans(trace: TraceContext) -> tuple[str, str]:
    return trace.parent_id, trace.state.get(ATTEMPT_KEY) or ""
