"""OpenLLMetry's decorators and instrumentors."""

from collections.abc import Sequence
from typing import Any

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import Dialect
from attribution.analysis.dialects.kinds import Kind
from attribution.analysis.dialects.messages import read_messages, tool_result
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.usage import Usage
from attribution.analysis.dialects.values import count, first, label, mapping, text
from attribution.analysis.model import Message
from ingest.json_text import unquoted
from ingest.records import Event, Span

_KINDS = {"workflow": kinds.WORKFLOW, "agent": kinds.AGENT, "tool": kinds.TOOL}


class OpenLLMetry(Dialect):
    markers: tuple[str, ...] = ("traceloop.span.kind", "traceloop.workflow.name")
    capture_hint = "Set TRACELOOP_TRACE_CONTENT=true."

    def kind(self, span: Span) -> Kind:
        kind = _KINDS.get(label(span.attributes, ("traceloop.span.kind",)))
        return kind or super().kind(span)

    def classify(self, node: Node) -> None:
        super().classify(node)
        if node.kind is not kinds.LLM and not (node.kind is kinds.AGENT and node.owner):
            node.name = label(node.span.attributes, ("gen_ai.tool.name", "traceloop.entity.name")) or node.name

    def prompt(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return super().prompt(span, events) or read_messages(entity_input(span), "user")

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return super().reply(span, events) or read_messages(entity_output(span), "assistant")

    def arguments(self, node: Node) -> str | None:
        return text(entity_input(node.span)) or super().arguments(node)

    def result(self, node: Node) -> str | None:
        return tool_result(entity_output(node.span)) or super().result(node)


class OpenLLMetryGemini(OpenLLMetry):
    scopes = ("opentelemetry.instrumentation.google_generativeai",)
    markers = ()

    def usage(self, node: Node) -> Usage:
        """Thinking tokens are billed as output, but appear only in the total."""
        usage = super().usage(node)
        usage.total = count(node.span.attributes.get("gen_ai.usage.total_tokens"))
        if (thinking := usage.total - usage.input - usage.output) > 0 and usage.output and not usage.shares.reasoning:
            return Usage(usage.input, usage.output + thinking, usage.shares._replace(reasoning=thinking))
        return usage


def entity_input(span: Span) -> Any:
    value = first(span.attributes, ("traceloop.entity.input", "gen_ai.task.input", "gen_ai.tool.call.arguments"))
    call = mapping(value)
    if "kwargs" in call and ("inputs" in call or "input_str" in call):
        return first(call, ("inputs", "input_str"))
    if call.keys() == {"args", "kwargs"} and isinstance(arguments := call["args"], list):
        if not arguments:
            return call["kwargs"]
        return arguments[0] if len(arguments) == 1 and not call["kwargs"] else value
    return value


def entity_output(span: Span) -> Any:
    value = first(span.attributes, ("traceloop.entity.output", "gen_ai.task.output", "gen_ai.tool.call.result"))
    returned = mapping(value)
    if returned.keys() in ({"outputs", "kwargs"}, {"output", "kwargs"}):
        return first(returned, ("outputs", "output"))
    return unquoted(value)
