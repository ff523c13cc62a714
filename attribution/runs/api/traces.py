from typing import Any, TypedDict

from rest_framework import exceptions
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.runs.tree import display_order, span_warnings
from attribution.analysis.timing import measured_ms
from attribution.api.base import ProjectAPIView
from attribution.api.openapi import operation
from attribution.runs.api.inputs import trace_id_in_path
from attribution.trace_store import clickhouse
from ingest.records import STATUS_ERROR, STATUS_OK, Attributes, Span
from ingest.store.traces import read_trace
from ingest.times import from_ns

STATUS_NAMES = {STATUS_OK: "ok", STATUS_ERROR: "error"}


class EventDocument(TypedDict):
    span_id: str
    name: str
    time: str
    attributes: Attributes
    body: Any


class LinkDocument(TypedDict):
    trace_id: str
    span_id: str
    attributes: Attributes


class SpanDocument(TypedDict):
    span_id: str
    parent_span_id: str | None
    name: str
    started_at: str
    ended_at: str
    duration_ms: float | None
    status: str
    status_message: str
    attributes: Attributes
    resource: Attributes
    scope: str
    events: list[EventDocument]
    links: list[LinkDocument]
    warnings: list[str]


class TraceDocument(TypedDict):
    trace_id: str
    spans: list[SpanDocument]
    events: list[EventDocument]


class TraceView(ProjectAPIView):
    @operation("A trace as it arrived", answer=TraceDocument)
    def get(self, request: Request, trace_id: str) -> Response:
        """Parents come before their children. The trace's own `events` are its log records, violations and outcomes.

        A span that has no end, or ends before it starts, has a `duration_ms` of 0 and a warning.
        """
        trace_id = trace_id_in_path(trace_id)
        records = read_trace(clickhouse(), self.project.id, trace_id)
        if not records:
            raise exceptions.NotFound("No such trace has arrived in this project.")
        warnings = span_warnings(records.spans)
        spans = [_span(row.span, warnings.get(row.span.span_id, [])) for row in display_order(records.spans)]
        events = [
            _event(event.span_id, event.name, event.time_ns, event.attributes, event.body)
            for event in sorted(records.events, key=lambda event: (event.time_ns, event.event_id))
        ]
        return Response(TraceDocument(trace_id=trace_id, spans=spans, events=events))


def _span(span: Span, tree_warnings: list[str]) -> SpanDocument:
    return {
        "span_id": span.span_id,
        "parent_span_id": span.parent_span_id or None,
        "name": span.name,
        "started_at": from_ns(span.start_ns).isoformat(),
        "ended_at": from_ns(span.end_ns).isoformat(),
        # Programs have always been given 0 here, and the span's warning says why.
        "duration_ms": 0 if span.end_ns < span.start_ns else measured_ms(span),
        "status": STATUS_NAMES.get(span.status, "unset"),
        "status_message": span.status_message,
        "attributes": span.attributes,
        "resource": span.resource,
        "scope": span.scope,
        "events": [_event(span.span_id, event.name, event.time_ns, event.attributes, None) for event in span.events],
        "links": [{"trace_id": to.trace_id, "span_id": to.span_id, "attributes": to.attributes} for to in span.links],
        "warnings": span.warnings + tree_warnings,
    }


def _event(span_id: str, name: str, time_ns: int, attributes: Attributes, body: Any) -> EventDocument:
    return EventDocument(
        span_id=span_id, name=name, time=from_ns(time_ns).isoformat(), attributes=attributes, body=body
    )
