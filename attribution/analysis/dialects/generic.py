"""The reader of OpenTelemetry GenAI and OpenInference spans. A framework's dialect overrides only what differs."""

import re
from collections.abc import Sequence
from typing import Any

from attribution.analysis.dialects import content, kinds, retrieval, tools, usage
from attribution.analysis.dialects.control_flow import control_flow, one_line, status_message
from attribution.analysis.dialects.kinds import Kind
from attribution.analysis.dialects.messages import last_text, tool_result
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.usage import Usage
from attribution.analysis.dialects.values import first, label, mapping, python_as_json, text
from attribution.analysis.model import NO_SHARES, Message, ToolDefinition
from attribution.analysis.text.words import without_ids
from ingest.records import STATUS_ERROR, Event, Span

OPERATIONS = {
    "invoke_workflow": kinds.WORKFLOW,
    "invoke_agent": kinds.AGENT,
    "plan": kinds.PLAN,
    "embeddings": kinds.ASIDE,
    "create_agent": kinds.OTHER,
    **dict.fromkeys(("chat", "generate_content", "text_completion", "chat.completions", "responses"), kinds.LLM),
    **dict.fromkeys(("execute_tool", *retrieval.SEARCHES, *retrieval.MEMORY_WRITES), kinds.TOOL),
    **dict.fromkeys(("agent_handoff", "handoff"), kinds.HANDOFF),
}
SPAN_KINDS = {
    "AGENT": kinds.AGENT,
    "LLM": kinds.LLM,
    "EMBEDDING": kinds.ASIDE,
    "TOOL": kinds.TOOL,
    "RETRIEVER": kinds.TOOL,
    "GUARDRAIL": kinds.CHECK,
    "EVALUATOR": kinds.CHECK,
}
AGENT_KEYS = ("gen_ai.agent.name", "agent.name")
_NODE_KEYS = ("graph.node.name", "graph.node.id")
_MODEL_KEYS = (
    "gen_ai.response.model",
    "llm.response.model_name",
    "llm.model_name",
    "gen_ai.request.model",
    "llm.request.model_name",
)
_TOOL_KEYS = ("gen_ai.tool.name", "tool.name")
_CALL_ID_KEYS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id")
_ARGUMENT_KEYS = (
    "gen_ai.tool.call.arguments",
    "input.value",
    "gen_ai.retrieval.query.text",
    "gen_ai.memory.query.text",
)
_RESULT_KEYS = ("gen_ai.tool.call.result", "output.value", "gen_ai.retrieval.documents", "gen_ai.memory.records")
_DECORATION = re.compile(
    r"^(?:invoke_agent|invoke_workflow|execute_tool|agent_run|agent)[ :]+\[?"
    r"|\]$|\.(?:a?run|a?invoke|a?call|a?chat|execute|kickoff|forward|agent|tool|workflow)(?:_\w+)?$"
)
_PLUMBING = re.compile(r"^Runnable(?:[A-Z]|$)|^LangGraph$|OutputParser$|PromptTemplate$|^(?:map:key|seq:step):")
_REPLYING = {kinds.LLM, kinds.PLAN}
_ENCLOSING = {kinds.AGENT, kinds.WORKFLOW, kinds.OTHER}


class Dialect:
    scopes: tuple[str, ...] = ()  # Prefixes of the instrumentation scopes that it reads.
    markers: tuple[str, ...] = ()  # Attributes that only its spans have, for those sent under another scope.
    # Whether an agent's output is its framework's result object, with the model's answer somewhere inside.
    wraps_answers = False
    keeps_state = False  # Whether what its spans return is a graph's state, with the answer under one key.
    capture_hint = (
        "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_AND_EVENT (true in older instrumentations), "
        "or record input.value and output.value on agent and tool spans."
    )

    def classify(self, node: Node) -> None:
        """Sets what one span says about itself: its kind and its names."""
        span, attributes = node.span, node.span.attributes
        node.kind = kind = self.kind(span)
        node.owner = label(attributes, AGENT_KEYS)
        if kind in kinds.MODEL_CALLS:
            # OpenInference takes the name from the response, which a failed call lacks.
            node.name = label(attributes, _MODEL_KEYS) or label(
                mapping(attributes.get("llm.invocation_parameters")), ("model",)
            )
        elif kind is kinds.TOOL or kind is kinds.HANDOFF:
            node.name = label(attributes, _TOOL_KEYS) or bare_name(span) or "tool"
            node.call_id = label(attributes, _CALL_ID_KEYS)
            node.target = label(attributes, ("gen_ai.handoff.to_agent",))
        elif kind is kinds.AGENT:
            node.name = node.owner or self.agent_name(span)
            if node.parent and node.owner and node.owner == node.parent.owner and not _declares_agent(span):
                node.kind = kinds.OTHER  # Not an agent: the name is stamped on all of the agent's spans.
            elif not node.owner and is_plumbing(node.name):
                node.kind, node.name = kinds.OTHER, ""
        elif kind is kinds.WORKFLOW:
            node.name = label(attributes, ("gen_ai.workflow.name",)) or bare_name(span)
        elif "db.system" in attributes and retrieval.queries_vector_store(span):
            is_inside_tool = node.parent is not None and node.parent.kind is kinds.TOOL
            node.kind, node.name = (kinds.OTHER, "") if is_inside_tool else (kinds.TOOL, span.name)

    def kind(self, span: Span) -> Kind:
        attributes = span.attributes
        operation = attributes.get("gen_ai.operation.name")
        if isinstance(operation, str) and operation in OPERATIONS:
            return OPERATIONS[operation]
        span_kind = attributes.get("openinference.span.kind")
        # LangChain's instrumentor labels anything with "agent" in its name as one, tools too.
        if span_kind == "AGENT" and "tool.name" in attributes:
            return kinds.TOOL
        if isinstance(span_kind, str) and span_kind.upper() in SPAN_KINDS:
            return SPAN_KINDS[span_kind.upper()]
        if operation is None and span_kind is None:
            if first(attributes, _TOOL_KEYS):
                return kinds.TOOL
            if first(attributes, _MODEL_KEYS):
                return kinds.LLM
        named = operation is None and first(attributes, (*AGENT_KEYS, "graph.node.id"))
        return kinds.AGENT if named and span_kind in (None, "CHAIN") else kinds.OTHER

    def agent_name(self, span: Span) -> str:
        name = label(span.attributes, _NODE_KEYS) or bare_name(span)
        return label(span.attributes, ("gen_ai.agent.id",)) if name == "invoke_agent" else name

    def relate(self, nodes: list[Node]) -> None:
        """Sets whatever depends on several spans. Takes this dialect's classified nodes, parents first."""

    def fill(self, node: Node) -> None:
        """Reads the content, usage and error that `relate` left unset."""
        kind = node.kind
        if kind in _REPLYING:
            if node.output is None and (messages := self.reply(node.span, node.events)):
                _read_reply(node, messages)
        elif kind in _ENCLOSING:
            if node.input is None:
                node.input = self.task(node)
            if node.output is None:
                node.output = self.answer(node)
        elif kind is not kinds.ASIDE:
            if node.input is None:
                node.input = python_as_json(self.arguments(node))
            if node.output is None:
                node.output = python_as_json(self.result(node))
        if kind is not kinds.TOOL and node.tokens == (0, 0):
            reported = self.usage(node)
            node.token_shares = reported.shares
            node.tokens = (reported.input, reported.output) if reported.shares is NO_SHARES else reported.whole()
        node.error = node.error or self.error(node)

    def prompt(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return content.prompt(span, events)

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return content.reply(span, events)

    def task(self, node: Node) -> str | None:
        return last_text(self.prompt(node.span, node.events), "user")

    def answer(self, node: Node) -> str | None:
        messages = self.reply(node.span, node.events)
        if not messages or (messages[-1].requests and not messages[-1].text):
            return None
        return messages[-1].text if messages[-1].role == "assistant" else None

    def arguments(self, node: Node) -> str | None:
        value = first(node.span.attributes, _ARGUMENT_KEYS)
        if value is None and node.span.attributes.get("gen_ai.operation.name") in retrieval.MEMORY_WRITES:
            value = first(node.span.attributes, ("gen_ai.memory.records", "gen_ai.memory.record.id"))
        if value is None and (messages := self.prompt(node.span, node.events)):
            return messages[-1].requests[0].arguments if messages[-1].requests else messages[-1].text
        return text(value)

    def result(self, node: Node) -> str | None:
        attributes = node.span.attributes
        if attributes.get("gen_ai.operation.name") in retrieval.MEMORY_WRITES:
            return text(first(attributes, ("output.value",))) or ""
        if (found := retrieval.found_text(node.span)) is not None:
            return found
        for key in _RESULT_KEYS:
            if key in attributes:
                return tool_result(attributes[key])
        messages = self.reply(node.span, node.events)
        return messages[-1].text if messages else None

    def tool_entries(self, span: Span) -> list[Any]:
        """The tools that a model call, or an agent, could use, as they were recorded."""
        return tools.offered_entries(span.attributes)

    def tool_definitions(self, span: Span) -> list[ToolDefinition]:
        return tools.definitions(self.tool_entries(span))

    def tokens(self, span: Span) -> tuple[int, int]:
        return usage.stated_tokens(span.attributes)

    def usage(self, node: Node) -> Usage:
        attributes = node.span.attributes
        reported = usage.with_shares(self.tokens(node.span), attributes)
        if node.kind is not kinds.LLM or (reported.input and reported.output):
            return reported
        if not (node.span.events or node.events or "output.value" in attributes):
            return reported
        found = [usage.usage_in_response(attributes.get("output.value"))]
        for _, fields in content.event_fields(node.span, node.events):
            found.append(usage.with_shares(usage.stated_tokens(fields), fields))
        return max(reported, *found, key=lambda counted: counted.input + counted.output)

    def error(self, node: Node) -> str | None:
        span = node.span
        attributes = span.attributes
        if span.status != STATUS_ERROR and not attributes.get("error.type"):
            return (node.output or "failed") if node.kind is kinds.TOOL and _reports_failure(span) else None
        error_type = label(attributes, ("error.type",))
        raised = (label(fields, ("exception.message",)) for _, fields in content.event_fields(span, node.events))
        status = one_line(status_message(span))
        returned = node.output if node.kind is kinds.TOOL else None
        cause = next(filter(None, raised), "") or (status if status != error_type else "") or returned or error_type
        types = (label(fields, ("exception.type",)) for _, fields in content.event_fields(span, node.events))
        return one_line(cause) or next(filter(None, types), "failed")

    def inherit_error(self, node: Node, last: Node) -> None:
        """For a span that keeps a good status though the failure of `last` ended it."""
        if last.span.failed and not node.span.failed and not control_flow(last)[0]:
            node.error = self.error(last)


class OpenInference(Dialect):
    scopes: tuple[str, ...] = ("openinference.", "@arizeai/openinference")
    wraps_answers = True
    capture_hint = (
        "Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_ settings."
    )


def _read_reply(node: Node, reply: list[Message]) -> None:
    texts, requests = [], []
    for message in reply:
        requests += message.requests
        if message.text and message.role != "tool":
            texts.append(message.text)
    node.output, node.requests = "\n".join(texts), requests
    if requests and (hosted := [request for request in requests if request.hosted]):
        results = {message.call_id: message.text for message in reply if message.role == "tool"}
        node.hosted = [(request, results.get(request.call_id, "")) for request in hosted]
        node.requests = [request for request in requests if not request.hosted]


def _reports_failure(span: Span) -> bool:
    """Checks Strands' status, and a Model Context Protocol result's flag."""
    result = first(span.attributes, _RESULT_KEYS)
    flagged = isinstance(result, str) and '"isError"' in result and mapping(result).get("isError") is True
    return flagged or span.attributes.get("gen_ai.tool.status") == "error"


def _declares_agent(span: Span) -> bool:
    return first(span.attributes, ("gen_ai.operation.name", "openinference.span.kind")) not in (None, "CHAIN")


def is_plumbing(name: str) -> bool:
    """LangChain's own parts, which its instrumentors take for agents whenever "agent" is in their names."""
    return _PLUMBING.search(name) is not None


def default_name(node: Node) -> str:
    service = label(node.span.resource, ("service.name",))
    return "agent" if not service or service.startswith("unknown_service") else service


def bare_name(span: Span) -> str:
    """A span's name without its operation, its method and any per-run id."""
    return _DECORATION.sub("", without_ids(span.name))
