"""Infers the instrumentation of spans that have lost their scope, as in Phoenix's and Python's console exports."""

import re

from msgspec.structs import replace

from ingest.history.calls import KIND_KEY, LANGCHAIN_SCOPE, with_metadata
from ingest.records import Records, Span

_OPENINFERENCE = "openinference.instrumentation."
# A scope, and an attribute or a span name that only its traces have.
_BY_ATTRIBUTE = {
    "recipient_agent_class": "autogen",
    "crew_key": f"{_OPENINFERENCE}crewai",
    "metadata.langgraph_node": LANGCHAIN_SCOPE,
    "smolagents.max_steps": f"{_OPENINFERENCE}smolagents",
    "traceloop.association.properties.langgraph_node": "opentelemetry.instrumentation.langchain",
}
_TELLING_KEYS = tuple(_BY_ATTRIBUTE)
_BY_NAME = re.compile(
    r"(?P<llama_index>(AgentWorkflow|BaseWorkflowAgent|FunctionAgent|FunctionTool)\.\w+)"
    r"|(?P<openai_agents>Agent workflow|handoff to .+|response|generation)"
)


def with_scopes(records: Records) -> Records:
    scopes = sorted({(span.trace_id, scope) for span in records.spans if not span.scope and (scope := _scope(span))})
    if not (by_trace := dict(scopes)):
        return records
    spans = [span if span.scope else _scoped(span, by_trace.get(span.trace_id, "")) for span in records.spans]
    return Records(spans, records.events)


def _scope(span: Span) -> str:
    attributes = span.attributes
    if not attributes.keys().isdisjoint(_TELLING_KEYS):
        return next(scope for key, scope in _BY_ATTRIBUTE.items() if key in attributes)
    if KIND_KEY not in attributes or "gen_ai.operation.name" in attributes:
        return ""
    if '"langgraph_node"' in str(attributes.get("metadata")):
        return LANGCHAIN_SCOPE
    return f"{_OPENINFERENCE}{named.lastgroup}" if (named := _BY_NAME.fullmatch(span.name)) else ""


def _scoped(span: Span, scope: str) -> Span:
    """Leaves other spans in the trace, such as a web server's, out of an OpenInference scope."""
    if scope.startswith(_OPENINFERENCE) and KIND_KEY not in span.attributes:
        return span
    return replace(span, scope=scope, attributes=with_metadata(span.attributes))
