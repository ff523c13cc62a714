"""A call as spans: one for the call, and below it one turn an attempt and one span for each other remedy."""

import os
from collections.abc import Iterator
from urllib.parse import unquote

from attribution.analysis.contracts.contract import VERSION_KEYS, Contract
from attribution.analysis.contracts.enforced import (
    BROKEN_CLAUSES,
    PROXY_SCOPE,
    REFUSED,
    SETTLED_BY,
    UNCHECKED_CLAUSES,
    WITHHELD,
)
from attribution.analysis.contracts.remedies import OBSERVE, REFUSE, join_path
from attribution.analysis.findings import Clause, ClauseState, ViolationType
from attribution.proxy.calls import Attempt, Call, Result, ToolUse, text_of
from attribution.proxy.trace_context import TraceContext
from ingest.json_text import json_text
from ingest.records import (
    CONVERSATION_KEYS,
    PROXY_REPORTER,
    REPORTER_KEY,
    STATUS_ERROR,
    STATUS_UNSET,
    VIOLATION_EVENT,
    Attributes,
    Event,
    Records,
    Span,
    SpanEvent,
)
from ingest.times import from_ns
from ingest.values import storable

MAX_CONTENT_CHARS = 64_000
_INTERNAL, _SERVER, _CLIENT = 1, 2, 3


def resource_of(worker: str) -> Attributes:
    """Reads OpenTelemetry's usual environment variables."""
    pairs = (pair.partition("=") for pair in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "").split(","))
    given = {key.strip(): unquote(value.strip()) for key, equals, value in pairs if equals}
    name = os.environ.get("OTEL_SERVICE_NAME") or given.get("service.name") or f"{worker}-proxy"
    return given | {"service.name": name}


def call_records(call: Call) -> Records:
    """Where the trace is not sampled, only the violations are reported, so that they skew no ratio."""
    trace = call.trace
    if not trace.sampled:
        events = [event for attempt in call.attempts for event in _violations(call, attempt)]
        return Records([], _as_logs(trace, events))
    spans = [_call_span(call), *(_attempt_span(call, attempt) for attempt in call.attempts)]
    for measure in call.measures:
        times, attributes = (measure.start_ns, measure.end_ns), {"contract.remedy.detail": measure.detail}
        name, error = f"remedy {measure.action}", measure.detail if measure.failed else ""
        spans.append(_span(trace, measure.span_id, call.span_id, name, _INTERNAL, times, attributes, error))
    return Records(spans)


def tool_records(use: ToolUse) -> Records:
    trace, call, remedy = use.trace, use.call, REFUSE if use.refused else OBSERVE
    reports = list(_reports(use.contract, trace, use.span_id, use.worker, use.broken, use.end_ns, remedy))
    if not use.is_recorded or use.reply is None:
        return Records([], _as_logs(trace, reports))
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.tool,
        "gen_ai.tool.call.arguments": _cut(call.arguments),
        "gen_ai.tool.call.result": _content(use.reply.body),
        REFUSED: use.refused or None,
    }
    name, times = f"execute_tool {call.tool}", (use.start_ns, use.end_ns)
    span = _span(trace, use.span_id, trace.parent_id, name, _CLIENT, times, attributes, use.reply.failure)
    span.events = reports
    return Records([span])


def _as_logs(trace: TraceContext, events: list[SpanEvent]) -> list[Event]:
    return [Event(trace.trace_id, "", "", event.name, event.time_ns, event.attributes) for event in events]


def _call_span(call: Call) -> Span:
    attributes: Attributes = {
        "contract.result": call.result.value,
        "contract.duplicate_of_message": storable(call.message_id) if call.is_duplicate else None,
        "latency_overhead_ms": None if call.is_duplicate else call.overhead_ms,
    }
    failed = call.result in (Result.DISCARDED, Result.ESCALATED)
    if not call.trace.parent_id:
        attributes["input.value"] = _content(call.request.body)
    if call.answer and not failed and (call.result is Result.STALE or not call.trace.parent_id):
        attributes["output.value"] = _content(call.answer.body)
    name, times = f"enforce {call.checker.contract.id}", (call.start_ns, call.start_ns + int(call.seconds * 1e9))
    return _span(call.trace, call.span_id, call.trace.parent_id, name, _SERVER, times, attributes, call.result * failed)


def _attempt_span(call: Call, attempt: Attempt) -> Span:
    contract, reply, broken = call.checker.contract, attempt.reply, attempt.broken
    breaches = (clause for clause in attempt.conduct if clause.state is ClauseState.BROKEN)
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": attempt.worker,
        "gen_ai.input.messages": _messages("user", _content(call.request.body)),
        "gen_ai.output.messages": _messages("assistant", _content(reply.body)) if reply and not reply.failure else None,
        "contract.id": contract.id,
        "contract.version": contract.version,
        # A retry is no second delivery.
        "messaging.message.id": storable(call.message_id) if call.message_id and attempt is call.attempts[0] else None,
        BROKEN_CLAUSES: list(dict.fromkeys(clause.name for clause in (*broken, *breaches))) or None,
        CONVERSATION_KEYS[0]: storable(call.conversation) or None,
        UNCHECKED_CLAUSES: [clause.name for clause in attempt.having(ClauseState.UNCHECKED)] or None,
        WITHHELD: True if broken and call.result is not Result.OBSERVED else None,
        SETTLED_BY: call.settled_by if broken and call.settled_by else None,
    }
    name, times = f"invoke_agent {attempt.worker}", (attempt.start_ns, _end_ns(attempt))
    error = reply.failure if reply else ""
    span = _span(call.trace, attempt.span_id, call.span_id, name, _CLIENT, times, attributes, error)
    span.events = list(_violations(call, attempt))
    return span


def _violations(call: Call, attempt: Attempt) -> Iterator[SpanEvent]:
    contract, path = call.checker.contract, join_path(call.remedies[attempt.remedies_before :])
    for event in _reports(
        contract, call.trace, attempt.span_id, attempt.worker, attempt.broken, _end_ns(attempt), path
    ):
        event.attributes["latency_overhead_ms"] = call.overhead_ms
        yield event


def _reports(
    contract: Contract,
    trace: TraceContext,
    span_id: str,
    worker: str,
    broken: list[Clause],
    time_ns: int,
    remedy_path: str,
) -> Iterator[SpanEvent]:
    by_type: dict[ViolationType, list[Clause]] = {}
    for clause in broken:
        by_type.setdefault(clause.type, []).append(clause)
    for kind, clauses in by_type.items():
        attributes = {
            "event_id": f"{span_id}-{kind}",
            REPORTER_KEY: PROXY_REPORTER,
            "timestamp": from_ns(time_ns).isoformat(),
            "contract_id": contract.id,
            "contract_version": contract.version,
            "worker_id": worker,
            "violation_type": kind.value,
            "upstream_trace_id": trace.trace_id,
            "field": ", ".join(list(dict.fromkeys(name for clause in clauses for name in clause.fields))[:40]),
            "message": storable("; ".join(clause.message for clause in clauses)),
            "remedy_path": remedy_path,
        }
        # With a span, the server adds the declared versions itself, preferring those that the turn recorded.
        declared = {} if trace.sampled else {key: getattr(contract, key) for key in VERSION_KEYS}
        yield SpanEvent(VIOLATION_EVENT, time_ns, attributes | declared)


def _span(
    trace: TraceContext,
    span_id: str,
    parent_id: str,
    name: str,
    kind: int,
    times: tuple[int, int],
    attributes: Attributes,
    error: str,
) -> Span:
    given = {key: value for key, value in attributes.items() if value is not None}
    span = Span(trace.trace_id, span_id, parent_id, name, *times, given, kind=kind, scope=PROXY_SCOPE)
    span.status, span.status_message = STATUS_ERROR if error else STATUS_UNSET, error
    return span


def _end_ns(attempt: Attempt) -> int:
    return attempt.start_ns + int(attempt.seconds * 1e9)


def _content(body: bytes | None) -> str | None:
    return _cut(text_of(body))


def _cut(text: str | None) -> str | None:
    if text and len(text) > MAX_CONTENT_CHARS:
        return f"{text[:MAX_CONTENT_CHARS]}[cut from {len(text):,} characters]"
    return text


def _messages(role: str, text: str | None) -> str | None:
    if text is None:
        return None
    return json_text([{"role": role, "parts": [{"type": "text", "content": text}]}])
