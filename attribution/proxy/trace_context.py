"""W3C trace context: where a request stands in its trace, and what to pass on."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from opentelemetry.trace import TraceState, get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

# The attempt's id travels in `tracestate`, since an instrumented worker replaces the parent id.
ATTEMPT_KEY = "backtrail"

_PROPAGATOR = TraceContextTextMapPropagator()


def new_span_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True, slots=True)
class TraceContext:
    trace_id: str
    parent_id: str = ""  # Empty when the trace begins here.
    sampled: bool = True
    state: TraceState = field(default_factory=TraceState)

    @classmethod
    def of(cls, headers: Mapping[str, str]) -> "TraceContext":
        sent = get_current_span(_PROPAGATOR.extract(headers)).get_span_context()
        if not sent.is_valid:
            return cls(secrets.token_hex(16))
        return cls(f"{sent.trace_id:032x}", f"{sent.span_id:016x}", sent.trace_flags.sampled, sent.trace_state)

    def headers(self, span_id: str, is_attempt: bool = False) -> dict[str, str]:
        """The headers that make a request a child of that span."""
        state = self.state
        if is_attempt:
            state = (state.update if ATTEMPT_KEY in state else state.add)(ATTEMPT_KEY, span_id)
        headers = {"traceparent": f"00-{self.trace_id}-{span_id}-{int(self.sampled):02x}"}
        return headers | {"tracestate": state.to_header()} if state else headers
