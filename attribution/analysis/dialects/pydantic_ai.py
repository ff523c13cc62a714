"""Pydantic AI."""

from collections.abc import Sequence

from attribution.analysis.dialects.generic import Dialect
from attribution.analysis.dialects.messages import read_messages
from attribution.analysis.dialects.node import Kind, Node
from attribution.analysis.dialects.values import label, mapping, text
from attribution.analysis.model import Message
from ingest.records import Event, Span


class PydanticAI(Dialect):
    scopes = ("pydantic-ai",)
    markers = ("pydantic_ai.all_messages",)
    capture_hint = "Leave include_content=True in Pydantic AI's InstrumentationSettings."

    def kind(self, span: Span) -> Kind:
        # Before version 3 of its format, neither span has an operation name.
        if span.name == "agent run":
            return Kind.AGENT
        return Kind.OTHER if span.name in ("running tools", "running output function") else super().kind(span)

    def agent_name(self, span: Span) -> str:
        return label(span.attributes, ("agent_name",))

    def prompt(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return read_messages(span.attributes.get("pydantic_ai.all_messages"), "user") or super().prompt(span, events)

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        answer = text(span.attributes.get("final_result"))
        # A run that waits ends with the list of the calls that it waits for.
        if answer and '"approvals"' in answer and {"calls", "approvals"} <= mapping(answer).keys():
            return []
        return super().reply(span, events) if answer is None else [Message("assistant", answer)]

    def arguments(self, node: Node) -> str | None:
        return super().arguments(node) or text(node.span.attributes.get("tool_arguments"))

    def result(self, node: Node) -> str | None:
        attributes = node.span.attributes
        return text(attributes["tool_response"]) if "tool_response" in attributes else super().result(node)
