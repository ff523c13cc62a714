"""AutoGen. What an agent said is recorded only on its receivers' spans, which link to the span that sent it."""

from collections.abc import Sequence
from typing import Any

from attribution.analysis.dialects.generic import Dialect
from attribution.analysis.dialects.messages import message_from
from attribution.analysis.dialects.node import Kind, Node
from attribution.analysis.dialects.values import count, label, mapping, mappings, python_as_json, text
from attribution.analysis.model import Message
from attribution.analysis.text.words import without_ids
from ingest.records import Event, Span

_SPEAKER_REQUEST = "GroupChatRequestPublish"
_TOOL_REQUESTS, _TOOL_RESULTS = "ToolCallRequestEvent", "ToolCallExecutionEvent"


class AutoGen(Dialect):
    scopes = ("autogen",)
    markers = ("recipient_agent_class",)
    capture_hint = "Give the tracer provider to AutoGen's runtime: SingleThreadedAgentRuntime(tracer_provider=...)."

    def classify(self, node: Node) -> None:
        super().classify(node)
        attributes = node.span.attributes
        if attributes.get("messaging.message.type") == _SPEAKER_REQUEST:
            topic = label(attributes, ("messaging.destination",)).partition(".(")[0]
            node.kind, node.name, node.target = Kind.HANDOFF, "select speaker", without_ids(topic)
            node.input = node.output = ""

    def relate(self, nodes: list[Node]) -> None:
        sent: dict[str, dict[str, Any]] = {}
        for node in nodes:
            if "message" in node.span.attributes:
                for link in node.span.links:
                    if link.span_id not in sent:
                        sent[link.span_id] = mapping(node.span.attributes["message"])
        for node in nodes:
            if node.kind is Kind.AGENT:
                _read_worker(node, sent)
            elif chosen := [child.target for child in node.children if child.kind is Kind.HANDOFF]:
                node.kind, node.name = Kind.AGENT, label(node.span.attributes, ("recipient_agent_class",))
                node.decides, node.output = True, ", ".join(chosen)

    def prompt(self, span: Span, events: Sequence[Event]) -> list[Message]:
        payload = mapping(span.attributes.get("message"))
        received = mappings(payload.get("messages")) or [mapping(payload.get("message")) or _response(payload)]
        return [message for item in received for message in _messages(item)] or super().prompt(span, events)


def _read_worker(agent: Node, sent: dict[str, dict[str, Any]]) -> None:
    below = list(agent.below(stop=Kind.AGENT))
    tools = {node.call_id: node for node in below if node.kind is Kind.TOOL}
    instrumented = any(node.kind is Kind.LLM for node in below)
    for node in below:
        payload = sent.get(node.span.span_id, {})
        if response := _response(payload):
            agent.output = python_as_json(text(response.get("content")))
        said = mapping(payload.get("message"))
        if said.get("type") == _TOOL_RESULTS:
            _read_results(said, tools)
        elif (usage := mapping(said.get("models_usage"))) and not instrumented:
            # With no client instrumentation, the span that published a model's reply is the only trace of the call.
            node.kind = Kind.LLM
            node.tokens = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
            for message in _messages(said):
                node.output, node.requests = message.text, message.requests


def _read_results(said: dict[str, Any], tools: dict[str, Node]) -> None:
    for result in mappings(said.get("content")):
        if tool := tools.get(label(result, ("call_id",))):
            tool.output = python_as_json(text(result.get("content")))
            if result.get("is_error"):
                tool.error = tool.output or "failed"


def _response(payload: dict[str, Any]) -> dict[str, Any]:
    return mapping(mapping(payload.get("response") or payload.get("agent_response")).get("chat_message"))


def _messages(said: dict[str, Any]) -> list[Message]:
    content = said.get("content")
    if said.get("type") == _TOOL_REQUESTS:
        return message_from("assistant", None, content)
    if said.get("type") == _TOOL_RESULTS:
        return [Message("tool", text(result.get("content")) or "") for result in mappings(content)]
    return message_from("user" if said.get("source") == "user" else "assistant", content)
