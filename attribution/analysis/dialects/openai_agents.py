"""The OpenAI Agents SDK, under OpenInference, OpenLLMetry or either of OpenTelemetry's instrumentors."""

from collections.abc import Sequence

from msgspec.structs import replace

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import Dialect, OpenInference
from attribution.analysis.dialects.messages import enveloped_messages
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.openllmetry import OpenLLMetry
from attribution.analysis.dialects.usage import Usage, usage_in_response
from attribution.analysis.dialects.values import mapping, mappings, python_as_json
from attribution.analysis.model import Message, Stop, StopKind
from ingest.records import Attributes, Event, Span

_DEFAULT_WORKFLOWS = ("Agent workflow", "Agent Workflow")
_HANDOFF = "handoff to "
# OpenTelemetry's `-v2` instrumentor gives this name to every span but an agent's, and records these objects as text.
_PLACEHOLDER = "OpenAI Agent"
_PRINTED_ITEMS = ("ResponseReasoningItem(", "ResponseFunctionToolCall(")
_PRINTED_REPLIES = ("{'content': None, 'refusal'", "{'id': '__fake_id__'")


class _Runner(Dialect):
    def relate(self, nodes: list[Node]) -> None:
        # The model calls may be another instrumentor's.
        calls = (child for node in nodes for child in node.children if child.kind is kinds.LLM)
        last_call_ns = max((call.span.start_ns for call in calls), default=0)
        for node in nodes:
            span = node.span
            if node.kind is kinds.TOOL and span.start_ns > last_call_ns > 0 and _awaits_approval(span):
                node.stop = Stop(StopKind.WAITING, span.span_id, node.name)
            elif node.kind is kinds.WORKFLOW and node.parent is None:
                agents = [below for below in node.below(stop=kinds.AGENT) if below.kind is kinds.AGENT]
                last = max(agents, key=lambda agent: agent.span.end_ns, default=None)
                # The SDK's trace never fails. Only the agent's message tells an exception from a guardrail.
                if last and last.span.status_message:
                    self.inherit_error(node, last)


class OpenAIAgents(_Runner, OpenInference):
    scopes = ("openinference.instrumentation.openai_agents",)
    capture_hint = f"Set OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA=true. {OpenInference.capture_hint}"

    def classify(self, node: Node) -> None:
        super().classify(node)
        span = node.span
        if node.kind is kinds.AGENT and not node.owner and "graph.node.id" not in span.attributes:
            # The SDK's trace, which the instrumentor labels as an agent.
            node.kind, node.name = kinds.WORKFLOW, "" if span.name in _DEFAULT_WORKFLOWS else node.name
        elif node.kind is kinds.TOOL and span.name.startswith(_HANDOFF) and "tool.name" not in span.attributes:
            # Its input and output are only the two agents' names.
            node.kind, node.target, node.input, node.output = kinds.HANDOFF, span.name.removeprefix(_HANDOFF), "", ""

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return enveloped_messages(streamed) if (streamed := _streamed(span)) else super().reply(span, events)

    def usage(self, node: Node) -> Usage:
        streamed = _streamed(node.span)
        return usage_in_response(streamed) if streamed.get("usage") else super().usage(node)


class OpenAIAgentsGenAI(_Runner, OpenLLMetry):
    # OpenLLMetry and the `-v2` instrumentor share the first.
    scopes = ("opentelemetry.instrumentation.openai_agents", "opentelemetry.instrumentation.genai.openai_agents")
    markers = ()
    capture_hint = (
        "Set OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA=true, and instrument the model client too. "
        "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_AND_EVENT, "
        "or OpenLLMetry's TRACELOOP_TRACE_CONTENT=true."
    )

    def classify(self, node: Node) -> None:
        super().classify(node)
        if node.owner == _PLACEHOLDER:
            node.owner = ""
        elif node.kind is kinds.AGENT and not node.owner and "traceloop.span.kind" not in node.span.attributes:
            node.kind = kinds.WORKFLOW
        if node.kind is kinds.WORKFLOW and node.name in _DEFAULT_WORKFLOWS:
            node.name = ""
        elif node.kind is kinds.HANDOFF:
            node.name, node.input, node.output = "handoff", "", ""

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return [said for message in super().reply(span, events) for said in _unprinted(message)]


def _awaits_approval(span: Span) -> bool:
    """Such a tool's span has arguments, but neither a result nor an error."""
    attributes = span.attributes
    has_result = "output.value" in attributes or "gen_ai.tool.call.result" in attributes
    has_arguments = "input.value" in attributes or "gen_ai.tool.call.arguments" in attributes
    return has_arguments and not has_result and not span.failed


def _streamed(span: Span) -> Attributes:
    """A streamed chat completion is recorded as a list of one response of the Responses API."""
    output = span.attributes.get("output.value")
    if span.name != "generation" or not isinstance(output, str) or not output.startswith('[{"id"'):
        return {}
    return next((response for response in mappings(output) if response.get("object") == "response"), {})


def _unprinted(message: Message) -> list[Message]:
    if message.text.startswith(_PRINTED_REPLIES):
        return enveloped_messages(mapping(python_as_json(message.text))) or [message]
    if not any(item in message.text for item in _PRINTED_ITEMS):
        return [message]
    said = (line for line in message.text.split("\n") if not line.startswith(_PRINTED_ITEMS))
    return [replace(message, text="\n".join(said))]
