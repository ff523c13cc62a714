"""Vercel's AI SDK. Each `generateText` or `streamText` call is an agent, named by its `functionId`."""

from collections.abc import Sequence
from itertools import takewhile

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import Dialect
from attribution.analysis.dialects.messages import last_text, message_from, read_messages, tool_result
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.values import count, first, label, mapping, mappings, text
from attribution.analysis.model import Message
from attribution.analysis.text.words import without_ids
from ingest.json_text import unquoted
from ingest.records import Event, Span


class _Streaming(Dialect):
    def relate(self, nodes: list[Node]) -> None:
        """A stream that fails after its first step leaves a good status on the agent's span."""
        for node in nodes:
            if node.kind is kinds.AGENT and node.children and node.children[-1].kind in (kinds.LLM, kinds.OTHER):
                last = node.children[-1]
                if last.span.scope == node.span.scope:
                    self.inherit_error(node, last)


class VercelAI7(_Streaming):
    """`@ai-sdk/otel`, which follows the GenAI conventions."""

    scopes = ("gen_ai",)
    capture_hint = "Leave recordInputs and recordOutputs on in the AI SDK's telemetry option."

    def agent_name(self, span: Span) -> str:
        name = super().agent_name(span)
        return "" if name == without_ids(label(span.attributes, ("gen_ai.request.model",))) else name

    def answer(self, node: Node) -> str | None:
        """One message holds the parts of every step. Only the text after the last tool is the answer."""
        replies = mappings(node.span.attributes.get("gen_ai.output.messages"))
        parts = mappings(replies[-1].get("parts")) if replies else []
        closing = list(takewhile(lambda part: "tool_call" not in label(part, ("type",)), reversed(parts)))
        return last_text(message_from("assistant", closing[::-1]), "assistant") if closing else None

    def result(self, node: Node) -> str | None:
        return tool_result(unquoted(node.span.attributes.get("gen_ai.tool.call.result"))) or super().result(node)


class VercelAI(_Streaming):
    """Up to version 6, and `LegacyOpenTelemetry` since."""

    markers = ("ai.operationId",)
    capture_hint = "Leave recordInputs and recordOutputs on in the AI SDK's experimental_telemetry."

    def classify(self, node: Node) -> None:
        attributes = node.span.attributes
        operation = label(attributes, ("ai.operationId",))
        node.owner = label(attributes, ("ai.telemetry.functionId",))
        if operation == "ai.toolCall":
            node.kind, node.name = kinds.TOOL, label(attributes, ("ai.toolCall.name",))
            node.call_id = label(attributes, ("ai.toolCall.id",))
        elif operation.endswith((".doGenerate", ".doStream", ".doEmbed")):
            node.kind = kinds.ASIDE if operation.endswith("Embed") else kinds.LLM
            node.name = label(attributes, ("ai.response.model", "ai.model.id"))
        elif operation.startswith(("ai.generate", "ai.stream")):
            node.kind, node.name = kinds.AGENT, node.owner

    def prompt(self, span: Span, events: Sequence[Event]) -> list[Message]:
        given = mapping(span.attributes.get("ai.prompt"))
        messages = first(span.attributes, ("ai.prompt.messages",)) or first(given, ("messages", "prompt"))
        return message_from("system", given.get("system")) + read_messages(messages, "user")

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        attributes = span.attributes
        said = first(attributes, ("ai.response.object", "ai.response.text"))
        return message_from(
            "assistant", said or attributes.get("ai.response.text"), attributes.get("ai.response.toolCalls")
        )

    def arguments(self, node: Node) -> str | None:
        return text(first(node.span.attributes, ("ai.toolCall.args", "ai.toolCall.input")))

    def result(self, node: Node) -> str | None:
        return tool_result(unquoted(first(node.span.attributes, ("ai.toolCall.result", "ai.toolCall.output"))))

    def tokens(self, span: Span) -> tuple[int, int]:
        return (
            count(first(span.attributes, ("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"))),
            count(first(span.attributes, ("ai.usage.outputTokens", "ai.usage.completionTokens"))),
        )
