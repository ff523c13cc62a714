"""AutoGen. What an agent said is recorded only on its receivers' spans, which link to the span that sent it."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import Dialect
from attribution.analysis.dialects.messages import message_from
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.translated import restate
from attribution.analysis.dialects.values import count, label, mapping, mappings, python_as_json, text
from attribution.analysis.model import Message
from attribution.analysis.text.words import without_ids
from ingest.records import Event, Span

_SPEAKER_REQUEST = "GroupChatRequestPublish"
_RECIPIENT = "recipient_agent_class"
_SWARM = "SwarmGroupChatManager"
_TOOL_REQUESTS, _TOOL_RESULTS = "ToolCallRequestEvent", "ToolCallExecutionEvent"


class AutoGen(Dialect):
    scopes = ("autogen",)
    markers = (_RECIPIENT,)
    capture_hint = "Give the tracer provider to AutoGen's runtime: SingleThreadedAgentRuntime(tracer_provider=...)."

    def classify(self, node: Node) -> None:
        super().classify(node)
        attributes = node.span.attributes
        if attributes.get("messaging.message.type") == _SPEAKER_REQUEST:
            topic = label(attributes, ("messaging.destination",)).partition(".(")[0]
            node.kind, node.name, node.target = kinds.HANDOFF, "select speaker", without_ids(topic)
            node.input = node.output = ""
            # After its first choice, a swarm's manager only follows its members' hand-offs.
            manager = node.parent.span.attributes if node.parent else {}
            if manager.get(_RECIPIENT) == _SWARM and _response(mapping(manager.get("message"))):
                node.kind = kinds.OTHER

    def relate(self, nodes: list[Node]) -> None:
        sent: dict[str, dict[str, Any]] = {}
        for node in nodes:
            if "message" in node.span.attributes:
                for link in node.span.links:
                    if link.span_id not in sent:
                        sent[link.span_id] = mapping(node.span.attributes["message"])
        agents = [node for node in nodes if node.kind is kinds.AGENT]
        names = {agent.name for agent in agents}
        for node in nodes:
            if node.kind is kinds.AGENT:
                _read_worker(node, sent, names)
            elif chosen := [child.target for child in node.children if child.kind is kinds.HANDOFF]:
                node.kind, node.name = kinds.AGENT, label(node.span.attributes, (_RECIPIENT,))
                node.decides, node.output = True, ", ".join(chosen)
        # A member's exception ends its team's run, whose spans keep a good status.
        last = max(agents, key=lambda agent: agent.span.end_ns, default=None)
        if last and (receipt := last.parent) and receipt.parent and _RECIPIENT in receipt.span.attributes:
            self.inherit_error(receipt.parent, last)

    def prompt(self, span: Span, events: Sequence[Event]) -> list[Message]:
        payload = mapping(span.attributes.get("message"))
        received = mappings(payload.get("messages")) or [mapping(payload.get("message")) or _response(payload)]
        return [message for item in received for message in _messages(item)] or super().prompt(span, events)


def _read_worker(agent: Node, sent: dict[str, dict[str, Any]], names: set[str]) -> None:
    """An agent also publishes what the agents and teams in its tools say."""
    below = list(agent.below(stop=kinds.AGENT))
    if not any(node.span.span_id in sent for node in below):
        return
    tools = {node.call_id: node for node in agent.below(stop=kinds.LLM) if node.kind is kinds.TOOL}
    # By name, the agents whose model calls have no other record.
    speakers = {} if any(node.kind is kinds.LLM for node in below) else {agent.name: agent}
    for node in below:
        if node.kind is kinds.AGENT:
            if not any(own.kind is kinds.LLM or own.span.span_id in sent for own in node.below(stop=kinds.AGENT)):
                speakers[node.name] = node
            continue
        payload = sent.get(node.span.span_id, {})
        if (response := _response(payload)) and not _is_bare_handoff(response):
            agent.output = python_as_json(text(response.get("content")))
        said = mapping(payload.get("message"))
        source = label(said, ("source",))
        speaker = speakers.get(source if source in names else agent.name)
        if said.get("type") == _TOOL_RESULTS:
            _read_results(said, tools)
        elif said.get("type") == "UserInputRequestedEvent" and source == agent.name:
            restate(agent, {"agent.role": "human"})
        elif speaker and (usage := mapping(said.get("models_usage"))):
            # With no client instrumentation, the span that published a model's reply is the only trace of the call.
            node.kind = kinds.LLM
            node.tokens = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
            for message in _messages(said):
                node.output, node.requests = message.text, message.requests
            if speaker is not agent:
                node.parent = speaker
                _precede_tools(node, tools)


def _precede_tools(call: Node, tools: dict[str, Node]) -> None:
    """A relayed request may be published after its tool began."""
    starts = [tool.span.start_ns for request in call.requests or () if (tool := tools.get(request.call_id))]
    if starts and min(starts) <= call.span.start_ns:
        call.sent, call.span = call.span, replace(call.span, start_ns=min(starts) - 1)


def _read_results(said: dict[str, Any], tools: dict[str, Node]) -> None:
    for result in mappings(said.get("content")):
        if tool := tools.get(label(result, ("call_id",))):
            tool.output = python_as_json(text(result.get("content")))
            if result.get("is_error"):
                tool.error = tool.output or "failed"


def _is_bare_handoff(response: dict[str, Any]) -> bool:
    return response.get("type") == "HandoffMessage" and label(response, ("content",)).startswith("Transferred to ")


def _response(payload: dict[str, Any]) -> dict[str, Any]:
    return mapping(mapping(payload.get("response") or payload.get("agent_response")).get("chat_message"))


def _messages(said: dict[str, Any]) -> list[Message]:
    content = said.get("content")
    if said.get("type") == _TOOL_REQUESTS:
        return message_from("assistant", None, content)
    if said.get("type") == _TOOL_RESULTS:
        return [Message("tool", text(result.get("content")) or "") for result in mappings(content)]
    return message_from("user" if said.get("source") == "user" else "assistant", content)
