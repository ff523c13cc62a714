"""Google's Agent Development Kit, in its current and its legacy telemetry and under OpenInference."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import Dialect, OpenInference
from attribution.analysis.dialects.kinds import Kind
from attribution.analysis.dialects.messages import enveloped_messages, gemini_result, message_from
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.usage import Usage
from attribution.analysis.dialects.values import label, mapping, mappings, text
from attribution.analysis.model import Message
from ingest.records import Event, Span

_PREFIX = "gcp.vertex.agent."
_LITELLM_MODEL = re.compile(r"(?!(?:projects|models|publishers|tunedModels|apigee)/)\w+/")


class GoogleADK(Dialect):
    scopes: tuple[str, ...] = ("gcp.vertex.agent",)
    markers: tuple[str, ...] = (f"{_PREFIX}event_id",)
    capture_hint = (
        "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_AND_EVENT "
        "(ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true with ADK's legacy telemetry)."
    )

    def kind(self, span: Span) -> Kind:
        if span.name.startswith("execute_tool (merged"):
            return kinds.OTHER
        return kinds.LLM if span.name == "call_llm" else super().kind(span)

    def classify(self, node: Node) -> None:
        super().classify(node)
        if node.kind is kinds.TOOL and node.name == "transfer_to_agent":
            node.kind, node.target = kinds.HANDOFF, label(mapping(self.arguments(node)), ("agent_name",))
        elif node.kind is kinds.TOOL and node.name == "set_model_response" and not node.span.failed:
            node.kind = kinds.ANSWER

    def prompt(self, span: Span, events: Sequence[Event]) -> list[Message]:
        request = mapping(span.attributes.get(f"{_PREFIX}llm_request"))
        instruction = message_from("system", mapping(request.get("config")).get("system_instruction"))
        messages = instruction + enveloped_messages(request) or super().prompt(span, events)
        # Other agents' work is quoted to the model as if the user had said it.
        return [
            replace(said, role="assistant") if said.role == "user" and said.text.startswith("For context:") else said
            for said in messages
        ]

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return enveloped_messages(mapping(span.attributes.get(f"{_PREFIX}llm_response"))) or super().reply(span, events)

    def tool_entries(self, span: Span) -> list[Any]:
        config = mapping(mapping(span.attributes.get(f"{_PREFIX}llm_request")).get("config"))
        return mappings(config.get("tools")) or super().tool_entries(span)

    def arguments(self, node: Node) -> str | None:
        return _legacy(node, "tool_call_args") or super().arguments(node)

    def result(self, node: Node) -> str | None:
        result = _legacy(node, "tool_response") or super().result(node)
        return result and gemini_result(result)

    def usage(self, node: Node) -> Usage:
        """ADK adds reasoning to the output, though LiteLLM's count already includes it."""
        usage, attributes = super().usage(node), node.span.attributes
        reasoning = usage.shares.reasoning
        is_added = 0 < 2 * reasoning <= usage.output and "gen_ai.usage.reasoning.output_tokens" in attributes
        if is_added and _LITELLM_MODEL.match(label(attributes, ("gen_ai.request.model",))):
            return Usage(usage.input, usage.output - reasoning, usage.shares)
        return usage

    def error(self, node: Node) -> str | None:
        error = super().error(node)
        return label(mapping(error), ("error",)) or error


class GoogleADKOpenInference(GoogleADK, OpenInference):
    scopes = ("openinference.instrumentation.google_adk",)
    markers = ()
    capture_hint = OpenInference.capture_hint

    def answer(self, node: Node) -> str | None:
        return None if node.span.failed else super().answer(node)  # A failed span's output is its error event.


def _legacy(node: Node, name: str) -> str | None:
    value = text(node.span.attributes.get(_PREFIX + name))
    return None if value == "{}" else value
