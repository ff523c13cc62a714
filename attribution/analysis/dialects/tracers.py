"""What Langfuse, LangSmith and MLflow share: each records functions, and LangChain's runs, by input and output."""

from collections.abc import Sequence
from typing import Any

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import Dialect, bare_name, is_plumbing
from attribution.analysis.dialects.langgraph import LangGraphOpenInference
from attribution.analysis.dialects.messages import read_messages
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.translated import INPUT, KIND, OUTPUT, Translated
from attribution.analysis.dialects.values import first, label, mapping, mappings, parsed, text
from attribution.analysis.model import Message
from ingest.history.calls import call_prompt, call_reply, is_langchain, unwrapped
from ingest.json_text import unquoted
from ingest.records import Attributes, Event, Span

# What `LangGraph` reads of a run's metadata.
GRAPH_METADATA = (
    *("langgraph_node", "langgraph_step", "langgraph_checkpoint_ns"),
    *("lc_tool_call_id", "lc_agent_name", "ls_integration"),
)
_WRAPPED = ('{"args"', '{"input', '{"output')
_BLOCK_TYPES = ("text", "thinking", "tool_use")
_CALLS = (kinds.LLM, kinds.TOOL, kinds.AGENT)
_ID_FIELDS = frozenset(("id", "doc_id", "document_id", "score", "distance"))


class Tracer(Translated, LangGraphOpenInference):
    def call(self, kind: str | None, given: Any, returned: Any) -> Attributes:
        """`kind` is one of OpenInference's."""
        given, returned = _bare(given), _bare(returned)
        translation = {KIND: kind, INPUT: given, OUTPUT: returned}
        if kind == "TOOL" and "tool_call_id" in (message := mapping(returned)):
            translation |= {"tool.id": message["tool_call_id"], "gen_ai.tool.status": message.get("status")}
        elif kind == "RETRIEVER" and (found := mappings(mapping(returned).get("documents", returned))):
            translation["gen_ai.retrieval.documents"] = [mapping(one.get("kwargs")) or one for one in found]
            if all(map(_ID_FIELDS.issuperset, found)):
                translation[OUTPUT] = None
        return translation

    def relate(self, nodes: list[Node]) -> None:
        super().relate(nodes)
        # A traced function may not say what it is, so infer that from the calls that it makes.
        calls: dict[Node, list[Node]] = {}
        for node in reversed(nodes):
            own = calls[node] = [child for child in node.children if child.kind in _CALLS]
            for child in node.children:
                if child.kind is kinds.OTHER and (inner := calls.pop(child, None)):
                    # Extend the longer list, which keeps deep nesting cheap.
                    own, shorter = (own, inner) if len(own) > len(inner) else (inner, own)
                    own += shorter
            calls[node] = own
            if (
                node.kind is kinds.OTHER
                and self._is_function(node)
                and (_is_agent(node, own) or (node.span.failed and self._began_loop(node, own)))
            ):
                node.kind, node.name = kinds.AGENT, bare_name(node.span)
        for node in nodes:
            self._find_requested(node)

    def prompt(self, span: Span, events: Sequence[Event]) -> list[Message]:
        if span.attributes.get(KIND) != "LLM" or INPUT not in span.attributes:
            return super().prompt(span, events)
        given = call_prompt(parsed(span.attributes[INPUT]))
        if isinstance(given, list):
            given = [item for item in given if _offered_tool(item) is None]
        return read_messages(given, "user")

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        if span.attributes.get(KIND) != "LLM" or OUTPUT not in span.attributes:
            return super().reply(span, events)
        returned = span.attributes[OUTPUT]
        body = parsed(returned)
        response, blocks = mapping(body), mappings(body)
        if "generations" in response:
            returned = call_reply(response)
        elif choices := mappings(first(response, ("choices", "candidates"))):
            said = first(choices[0], ("message", "content", "text"))
            returned = {"role": "assistant", **said} if isinstance(said, dict) else said
        elif blocks and all(block.get("type") in _BLOCK_TYPES for block in blocks):
            returned = {"role": "assistant", "content": blocks}
        return read_messages(returned, "assistant")

    def answer(self, node: Node) -> str | None:
        """A function's result is all answer, whereas a graph's node also returns the state that it was given."""
        return Dialect.answer(self, node) if self._is_function(node) else super().answer(node)

    def arguments(self, node: Node) -> str | None:
        given = mapping(node.span.attributes.get(INPUT))
        return text(given["args"]) if given.get("type") == "tool_call" and "args" in given else super().arguments(node)

    def tool_entries(self, span: Span) -> list[Any]:
        if entries := super().tool_entries(span):
            return entries
        given = parsed(span.attributes.get(INPUT))
        return mappings(mapping(given).get("tools")) or list(filter(None, map(_offered_tool, mappings(given))))

    def _is_function(self, node: Node) -> bool:
        """Whether the span is the application's, not LangChain's."""
        name = node.span.name
        if is_plumbing(name) or name == "AgentExecutor" or is_langchain(name, self.metadata(node.span)):
            return False
        return not any("langgraph_node" in self.metadata(child.span) for child in node.children[:1])

    def _began_loop(self, function: Node, calls: list[Node]) -> bool:
        """An agent that fails early has only offered tools to its model. So has a helper, but that is not outermost."""
        is_outermost = function.parent is None or function.parent.kind is kinds.TOOL
        return is_outermost and any(call.kind is kinds.LLM and self.tool_entries(call.span) for call in calls[:1000])

    def _find_requested(self, node: Node) -> None:
        """Marks a function that a sibling model call asked for as a tool, or as an agent if it calls a model itself."""
        functions = [child for child in node.children if child.kind is kinds.OTHER and child.sent]
        thoughts = [child.span for child in node.children if child.kind is kinds.LLM]
        if functions and thoughts and self._is_function(node):
            asked = {r.name for span in thoughts for message in self.reply(span, ()) for r in message.requests}
            for function in functions:
                if function.span.name in asked:
                    thinks = any(child.kind is kinds.LLM for child in function.children)
                    function.kind, function.name = kinds.AGENT if thinks else kinds.TOOL, function.span.name


def prefixed_metadata(attributes: Attributes, prefix: str) -> Attributes | None:
    found = {name: unquoted(attributes[key]) for name in GRAPH_METADATA if (key := prefix + name) in attributes}
    return found or None


def _bare(value: Any) -> Any:
    """Parses only values that may be wrapped, since most spans are never read."""
    if isinstance(value, str) and not value.startswith(_WRAPPED):
        return unquoted(value)
    body = parsed(value)
    return value if (inner := unwrapped(body)) is body else inner


def _is_agent(function: Node, calls: list[Node]) -> bool:
    """An agent calls its model repeatedly among other calls, or calls it and has "agent" in its name."""
    if function.span.attributes.get(KIND) != "CHAIN":
        return False
    thoughts = sum(call.kind is kinds.LLM for call in calls[:1000])
    return 1 < thoughts < len(calls) or (thoughts > 0 and "agent" in function.span.name.lower())


def _offered_tool(message: Any) -> Attributes | None:
    """Langfuse's LangChain handler lists the tools on offer as messages."""
    if not isinstance(message, dict) or label(message, ("role",)) != "tool" or "tool_call_id" in message:
        return None
    tool = message.get("content")
    return tool if isinstance(tool, dict) and not tool.keys().isdisjoint(("function", "input_schema")) else None
