"""What arrived, as plain data. Everything else is derived from spans and events."""

from typing import Any

from msgspec import Struct

# JSON values. Bytes are base64 text; NaN and the infinities are the strings "NaN", "Infinity" and "-Infinity".
Attributes = dict[str, Any]

STATUS_UNSET, STATUS_OK, STATUS_ERROR = 0, 1, 2

VIOLATION_EVENT = "contract.violation"
OUTCOME_EVENT = "run.outcome"
REVIEW_EVENT = "run.review"
EVALUATION_EVENT = "gen_ai.evaluation.result"
# The attribute by which Backtrail knows the violations that it reported itself.
REPORTER_KEY, PROXY_REPORTER, DRIFT_REPORTER = "contract.reporter.name", "proxy", "drift"
UPSTREAM_TRACE_KEY = "upstream_trace_id"
CONVERSATION_KEYS = (
    *("gen_ai.conversation.id", "session.id", "langfuse.session.id", "langfuse.trace.metadata.thread_id"),
    *(f"langsmith.metadata.{name}" for name in ("thread_id", "session_id", "conversation_id")),
    *(f"traceloop.association.properties.{name}" for name in ("session_id", "thread_id", "conversation_id")),
    *(f"ai.telemetry.metadata.{name}" for name in ("sessionId", "session_id", "threadId", "conversationId")),
    *(f"ai.settings.context.{name}" for name in ("sessionId", "threadId", "conversationId")),
    *("mastra.metadata.threadId", "mastra.metadata.sessionId", "mlflow.trace.session"),
    *("spring.ai.chat.client.conversation.id", "gcp.vertex.agent.session_id"),
)
USER_KEYS = (
    *("user.id", "enduser.id", "langfuse.user.id", "langfuse.trace.metadata.user_id", "langsmith.metadata.user_id"),
    *("traceloop.association.properties.user_id", "ai.telemetry.metadata.userId", "ai.telemetry.metadata.user_id"),
    *("ai.settings.context.userId", "mastra.metadata.userId", "mastra.metadata.resourceId", "mlflow.trace.user"),
    "llm.user",
)
# OpenTelemetry's names for these counts in formats that have no field for them.
DROPPED_ATTRIBUTES_KEY, DROPPED_EVENTS_KEY = "otel.dropped_attributes_count", "otel.dropped_events_count"


class SpanEvent(Struct, gc=False):
    name: str
    time_ns: int
    attributes: Attributes = {}


class Link(Struct, gc=False):
    trace_id: str
    span_id: str
    attributes: Attributes = {}


class Span(Struct, gc=False):
    """Ids are lower-case hex, and a root's parent is "". Times are as sent, even when the end precedes the start."""

    trace_id: str
    span_id: str
    parent_span_id: str
    name: str
    start_ns: int
    end_ns: int
    attributes: Attributes = {}
    events: list[SpanEvent] = []
    links: list[Link] = []
    status: int = STATUS_UNSET
    status_message: str = ""
    kind: int = 0
    resource: Attributes = {}  # Shared between spans: never change it in place.
    scope: str = ""
    warnings: list[str] = []
    remote_parent: bool = False  # Its parent is in another process, which may export elsewhere.

    @property
    def duration_ms(self) -> float:
        return max(self.end_ns - self.start_ns, 0) / 1e6

    @property
    def failed(self) -> bool:
        return self.status == STATUS_ERROR


class Event(Struct, gc=False):
    """A record that arrives apart from any span: a log record, a violation report or an outcome.

    Events with one `event_id` in one trace are one event. A violation report with no trace of its own is filed
    under its `upstream_trace_id`.
    """

    trace_id: str
    span_id: str
    event_id: str
    name: str
    time_ns: int
    attributes: Attributes = {}
    body: Any = None
    resource: Attributes = {}


class Records(Struct):
    """Spans and events that travel together: one request, one file, one trace or one run."""

    spans: list[Span] = []
    events: list[Event] = []

    def __len__(self) -> int:
        return len(self.spans) + len(self.events)

    def extend(self, other: "Records") -> None:
        self.spans += other.spans
        self.events += other.events
