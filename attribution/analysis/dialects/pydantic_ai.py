import re
from collections.abc import Sequence

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import Dialect
from attribution.analysis.dialects.kinds import Kind
from attribution.analysis.dialects.messages import read_messages
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.values import label, mapping, mappings, text
from attribution.analysis.model import Message, Stop, StopKind
from ingest.records import Attributes, Event, Span

_RESPONSE_KEYS = ("gen_ai.response.model", "gen_ai.output.messages", "gen_ai.usage.input_tokens")
_BARE_PART = re.compile(r'\{"type": ?"text"\}')
_OPENING = 500  # How many characters are searched for one.


class PydanticAI(Dialect):
    scopes = ("pydantic-ai",)
    markers = ("pydantic_ai.all_messages",)
    capture_hint = "Leave include_content=True in Pydantic AI's InstrumentationSettings."

    def kind(self, span: Span) -> Kind:
        # Before version 3 of its format, neither span has an operation name.
        if span.name == "agent run":
            return kinds.AGENT
        return kinds.OTHER if span.name in ("running tools", "running output function") else super().kind(span)

    def agent_name(self, span: Span) -> str:
        return label(span.attributes, ("agent_name",))

    def relate(self, nodes: list[Node]) -> None:
        for node in nodes:
            span = node.span
            if waiting := _deferred_calls(span):
                node.stop = Stop(StopKind.WAITING, span.span_id, label(waiting[0], ("tool_name",)))
            elif node.kind is kinds.LLM and not span.failed and _was_cancelled(span):
                node.stop = Stop(StopKind.CANCELLED, span.span_id)

    def prompt(self, span: Span, events: Sequence[Event]) -> list[Message]:
        history = span.attributes.get("pydantic_ai.all_messages")
        messages = (read_messages(history, "user") if history != "[]" else []) or super().prompt(span, events)
        return _recorded(messages, history or span.attributes.get("gen_ai.input.messages"))

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        if _deferred_calls(span):
            return []
        if (answer := text(span.attributes.get("final_result"))) is not None:
            return [Message("assistant", answer)]
        return _recorded(super().reply(span, events), span.attributes.get("gen_ai.output.messages"))

    def arguments(self, node: Node) -> str | None:
        return super().arguments(node) or text(node.span.attributes.get("tool_arguments"))

    def result(self, node: Node) -> str | None:
        attributes = node.span.attributes
        return text(attributes["tool_response"]) if "tool_response" in attributes else super().result(node)


def _recorded(messages: list[Message], source: object) -> list[Message]:
    """With content off, each part's type is still listed. That is not an empty message."""
    if messages and not messages[-1].text and isinstance(source, str) and _BARE_PART.search(source, 0, _OPENING):
        return [message for message in messages if message.text or message.requests]
    return messages


def _deferred_calls(span: Span) -> list[Attributes]:
    """A run that waits returns the calls that it waits for, in place of an answer."""
    result = span.attributes.get("final_result")
    fields = mapping(result) if isinstance(result, str) and '"approvals"' in result else {}
    return (
        [*mappings(fields["approvals"]), *mappings(fields["calls"])] if {"approvals", "calls"} <= fields.keys() else []
    )


def _was_cancelled(span: Span) -> bool:
    """Cancelling sets no status: the span just ends with a request and no response."""
    attributes = span.attributes
    return "model_request_parameters" in attributes and attributes.keys().isdisjoint(_RESPONSE_KEYS)
