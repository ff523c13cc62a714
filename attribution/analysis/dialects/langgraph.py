"""LangGraph and LangChain, under either instrumentor. The graph's shape, not a span's kind, tells what an agent is."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.control_flow import raised
from attribution.analysis.dialects.generic import Dialect, OpenInference
from attribution.analysis.dialects.kinds import Kind
from attribution.analysis.dialects.messages import enveloped_messages, last_text
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.openllmetry import OpenLLMetry, entity_input, entity_output
from attribution.analysis.dialects.usage import usage_in_response
from attribution.analysis.dialects.values import equal, first, is_cut_json, label, mapping, mappings, parsed, text
from attribution.analysis.model import Message, Stop, StopKind
from ingest.records import DROPPED_ATTRIBUTES_KEY, Attributes, Event, Span

_UNNAMED_GRAPH = "LangGraph"
# The nodes inside one agent's loop. Middleware hooks, whose names hold a dot, are among them too.
_LOOP_NODES = frozenset(
    {
        *("model", "agent", "tools", "call_model", "model_request", "__start__"),
        *("pre_model_hook", "post_model_hook", "generate_structured_response"),
    }
)
_SENT_TO = re.compile(r"""(?:node|goto)['"]?\s*[=:]\s*['"]([^'"]+)['"]""")
# What LangChain's own chains and agents return beside the answer.
_BOOKKEEPING = ("intermediate_steps", "agent_scratchpad", "source_documents", "__interrupt__")
_INTERRUPT_CHARACTERS = 4000
_UNSPOKEN_BLOCKS = ("thinking", "redacted_thinking", "reasoning", "tool_use", "function_call")
_CALLS = {kinds.LLM, kinds.TOOL, kinds.ASIDE}


class LangGraph(Dialect):
    keeps_state = True

    def metadata(self, span: Span) -> Attributes:
        raise NotImplementedError

    def run_name(self, span: Span) -> str:
        raise NotImplementedError

    def state(self, span: Span) -> Any:
        """What the span was given."""
        raise NotImplementedError

    def update(self, span: Span) -> Any:
        """What the span returned."""
        raise NotImplementedError

    def relate(self, nodes: list[Node]) -> None:
        metadata = {node: self.metadata(node.span) for node in nodes}
        graphs: dict[str, list[Node]] = {}
        for node in nodes:
            own = metadata[node]
            if node.kind in _CALLS:
                node.call_id = node.call_id or label(own, ("lc_tool_call_id",))
                if node.kind is kinds.LLM and DROPPED_ATTRIBUTES_KEY in node.span.attributes:
                    self._recover_reply(node)
            elif own.get("langgraph_node") is not None or _announces_graph(node):
                node.kind = kinds.OTHER
                outer = metadata.get(node.parent, {}) if node.parent else {}
                if own.get("langgraph_node") == self.run_name(node.span) and _place(own) != _place(outer):
                    graphs.setdefault(node.span.parent_span_id, []).append(node)
            if node.kind not in _CALLS and _is_interrupted(node.span):
                node.stop = Stop(StopKind.WAITING, node.span.span_id)
        calls = _calls_below(nodes)
        for members in graphs.values():
            graph = members[0].parent
            stages = [node for node in members if not _in_loop(self.run_name(node.span))]
            if graph is not None and graph.kind not in _CALLS:
                name = self.run_name(graph.span)
                graph.kind = kinds.WORKFLOW if stages else kinds.AGENT
                graph.name = "" if name == _UNNAMED_GRAPH else name
            # In a graph of the application's own, a node named "agent" is one agent among the others.
            for node in members:
                if not _in_loop(self.run_name(node.span)) or (stages and kinds.LLM in calls[node]):
                    self._read_stage(node, calls[node])

    def task(self, node: Node) -> str | None:
        state = self.state(node.span)
        messages = _latest(state, 1) if node.kind is kinds.AGENT else enveloped_messages(state)
        if not messages and isinstance(state, str) and is_cut_json(state):
            return None
        if not messages:
            return _state_text(state) if isinstance(state, dict) else text(state)
        return last_text(messages, "user") if node.kind is not kinds.AGENT else messages[-1].text

    def answer(self, node: Node) -> str | None:
        update, state = self.update(node.span), mapping(self.state(node.span))
        command = _command(update)
        if "goto" in command and "update" in command:
            update = command["update"]
        if not isinstance(update, dict):
            if isinstance(update, str) and is_cut_json(update):
                return None
            return None if node.kind is kinds.AGENT and _is_command(update) else text(update)
        if update.get("structured_response") is not None:
            return text(update["structured_response"])
        changed = {
            key: value for key, value in update.items() if key not in _BOOKKEEPING and not equal(state.get(key), value)
        }
        if said := _latest({"messages": changed.pop("messages", None)}, 3):
            if node.stop and said[-1].requests:
                return None
            return next((m.text for m in reversed(said[-3:]) if m.role != "tool"), None) or None
        # A graph's final state is not an answer. The answer comes from its last turn.
        return _state_text(changed) if node.kind is not kinds.WORKFLOW else None

    def _recover_reply(self, call: Node) -> None:
        """A long prompt can push the reply and usage past the attribute limit, so read them from the parent node."""
        stage = call.parent
        if stage is None or sum(child.kind is kinds.LLM for child in stage.children) > 1:
            return
        update = self.update(stage.span)
        command = _command(update)
        for last in mappings((mapping(command.get("update")) or command).get("messages"))[-1:]:
            usage = usage_in_response(first(last, ("data", "kwargs")) or last)
            if usage.input and 0 in self.tokens(call.span):
                call.tokens, call.token_shares = usage.whole(), usage.shares
            if not self.reply(call.span, call.events):
                for message in enveloped_messages(last):
                    if message.role == "assistant":
                        call.output, call.requests = message.text, message.requests

    def _read_stage(self, node: Node, calls: set[Kind]) -> None:
        node.name = self.run_name(node.span)
        speaks = not calls and any(m.role == "assistant" for m in enveloped_messages(self.update(node.span))[-1:])
        if kinds.LLM in calls or speaks or "agent" in node.name.lower():
            node.kind, node.routes = kinds.AGENT, self._routes(node)
        elif not calls:
            # Plain code: what it adds to the state is data, like a tool's result.
            node.input, node.output = self.task(node), self.answer(node) or ""
            node.kind = kinds.TOOL

    def _routes(self, node: Node) -> dict[str, str]:
        """Where the node's `Command`, or the conditional edge that ran as its last child, leads."""
        update = self.update(node.span)
        command = _command(update)
        source, chosen = node, command.get("goto") or (update if _is_command(update) else None)
        # A command for the parent graph is raised, not returned.
        if not chosen and (node.span.failed or node.span.events):
            chosen = [words for words in raised(node) if "Command(" in words[:20] and _SENT_TO.search(words)]
        if not chosen and node.children and not node.children[-1].children and node.children[-1].kind is kinds.OTHER:
            source = node.children[-1]
            chosen = self.update(source.span)
        targets = []
        for choice in chosen if isinstance(chosen, list) else [chosen]:
            if isinstance(choice, str):
                targets += _SENT_TO.findall(choice)[:1] or [choice]
            elif isinstance(choice, dict):
                targets.append(label(choice, ("node",)))
        return dict.fromkeys(filter(None, targets), source.span.span_id)


class LangGraphOpenInference(LangGraph, OpenInference):
    wraps_answers = False
    scopes: tuple[str, ...] = (
        "openinference.instrumentation.langchain",
        "@arizeai/openinference-instrumentation-langchain",
    )

    def metadata(self, span: Span) -> Attributes:
        return mapping(span.attributes.get("metadata"))

    def run_name(self, span: Span) -> str:
        return span.name

    def state(self, span: Span) -> Any:
        return parsed(span.attributes.get("input.value"))

    def update(self, span: Span) -> Any:
        return parsed(span.attributes.get("output.value"))


class LangGraphOpenLLMetry(LangGraph, OpenLLMetry):
    scopes = ("opentelemetry.instrumentation.langchain",)
    markers = ()

    def metadata(self, span: Span) -> Attributes:
        names = ("langgraph_node", "langgraph_step", "langgraph_checkpoint_ns", "lc_tool_call_id")
        return {name: span.attributes.get(f"traceloop.association.properties.{name}") for name in names}

    def run_name(self, span: Span) -> str:
        return label(span.attributes, ("traceloop.entity.name",))

    def state(self, span: Span) -> Any:
        return parsed(entity_input(span))

    def update(self, span: Span) -> Any:
        return parsed(entity_output(span))

    def prompt(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return list(map(spoken, super().prompt(span, events)))

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return list(map(spoken, super().reply(span, events)))


def spoken(message: Message) -> Message:
    """OpenLLMetry and MLflow record a block of reasoning or a tool call as text too, in one line of JSON."""
    if message.role != "assistant" or '"type": "' not in message.text:
        return message
    lines = (line for line in message.text.split("\n") if not _is_unspoken(mapping(line)))
    return replace(message, text="\n".join(lines))


def _is_unspoken(block: Attributes) -> bool:
    return block.get("type") in _UNSPOKEN_BLOCKS and not block.keys().isdisjoint(("id", "thinking", "data"))


def _announces_graph(node: Node) -> bool:
    """OpenLLMetry adds an agent's span around or beside each graph's own."""
    attributes = node.span.attributes
    return "gen_ai.workflow.nodes" in attributes or (
        node.kind is kinds.AGENT and attributes.get("gen_ai.provider.name") == "langgraph"
    )


def _state_text(state: dict[str, Any]) -> str | None:
    """Unwraps a state that holds only one string."""
    filled = {key: value for key, value in state.items() if value != [] or key != "messages"}
    if len(filled) == 1 and isinstance(lone := next(iter(filled.values())), str):
        return text(lone)
    return text(filled or None)


def _is_interrupted(span: Span) -> bool:
    """The state that a graph returns while it waits ends with the interrupt."""
    returned = span.attributes.get("output.value") or span.attributes.get("traceloop.entity.output")
    return isinstance(returned, str) and '"__interrupt__"' in returned[-_INTERRUPT_CHARACTERS:]


def _latest(state: Any, count: int) -> list[Message]:
    """At least the last `count` messages of a state. Every node repeats the whole history, which is slow to read."""
    history = state.get("messages") if isinstance(state, dict) else None
    return (isinstance(history, list) and enveloped_messages(history[-count:])) or enveloped_messages(state)


def _command(update: Any) -> dict[str, Any]:
    return next(iter(mappings(update)), None) or mapping(update)


def _is_command(update: Any) -> bool:
    return isinstance(update, str) and update.startswith("Command(")


def _place(metadata: Attributes) -> tuple[Any, ...]:
    return metadata.get("langgraph_node"), metadata.get("langgraph_step"), metadata.get("langgraph_checkpoint_ns")


def _in_loop(name: str) -> bool:
    return name in _LOOP_NODES or "." in name


def _calls_below(nodes: list[Node]) -> dict[Node, set[Kind]]:
    calls: dict[Node, set[Kind]] = {}
    for node in reversed(nodes):
        calls[node] = {child.kind for child in node.children if child.kind in _CALLS}
        calls[node].update(*(calls.get(child, ()) for child in node.children))
    return calls
