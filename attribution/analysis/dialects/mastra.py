"""Mastra, through its OpenTelemetry exporter or bridge."""

from typing import Any

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.kinds import Kind
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.translated import (
    FINISH_REASONS,
    INPUT,
    KIND,
    OUTPUT,
    Translated,
    finish_reasons,
    restate,
)
from attribution.analysis.dialects.values import first, label, mapping, mappings, parsed, text
from attribution.analysis.model import Stop, StopKind
from ingest.records import Attributes, Span

_TYPE = "mastra.span.type"
_KINDS = {"client_tool_call": "TOOL", "rag_vector_operation": "RETRIEVER", "scorer_run": "EVALUATOR"}
_SUSPENDED = '{"status":"suspended","reason":'
_WORKING = (kinds.LLM, kinds.TOOL, kinds.AGENT, kinds.WORKFLOW)


class Mastra(Translated):
    scopes = ("@mastra/",)
    markers = (_TYPE,)
    capture_hint = "Leave hideInput and hideOutput off in Mastra's tracingOptions."

    def translation(self, span: Span) -> Attributes:
        attributes = span.attributes
        kind = label(attributes, (_TYPE,))
        given, returned = (attributes.get(f"mastra.{kind}.{side}") for side in ("input", "output"))
        if kind == "agent_run":
            if isinstance(returned, str) and returned.startswith(_SUSPENDED):
                return {INPUT: _messages(given), "mastra.agent_run.status": "suspended"}
            given, returned = _messages(given), _said(returned)
        result = attributes.get("gen_ai.tool.call.result")
        delegated = label(attributes, ("gen_ai.tool.name",)).startswith("agent-")
        return {
            KIND: _KINDS.get(kind),
            INPUT: given,
            OUTPUT: returned,
            FINISH_REASONS: finish_reasons(span),
            "gen_ai.tool.call.result": _said(result) if delegated else None,
        }

    def relate(self, nodes: list[Node]) -> None:
        checked: set[Node | None] = set()
        for node in nodes:
            attributes = node.span.attributes
            kind = attributes.get(_TYPE)
            if node.parent in checked:
                checked.add(node)
                node.kind = kinds.OTHER if node.kind is kinds.AGENT else node.kind
            elif node.kind is kinds.CHECK or (kind == "processor_run" and _holds(node, kinds.AGENT)):
                checked.add(node)
                node.kind = kinds.CHECK
            elif kind == "workflow_step" and not _holds(node, *_WORKING):
                # Plain code: what it returns is data, like a tool's result.
                node.kind, node.name = kinds.TOOL, node.span.name.removeprefix("workflow_step ")
            if attributes.get(f"mastra.{kind}.status") == "suspended":
                node.stop = Stop(StopKind.WAITING, node.span.span_id)
            if node.kind is kinds.LLM:
                _read_reply(node)


def _holds(node: Node, *wanted: Kind) -> bool:
    return any(child.kind in wanted for child in node.children)


def _read_reply(call: Node) -> None:
    """A reply may be recorded only on the step around the call."""
    recorded = call.span.attributes.get("gen_ai.output.messages")
    if recorded is None and call.parent and call.parent.span.attributes.get(_TYPE) == "model_step":
        recorded = call.parent.span.attributes.get(OUTPUT)
    if (reply := mapping(recorded)).keys() & {"text", "toolCalls", "object"}:
        message = {"role": "assistant", "content": _said(reply), "tool_calls": reply.get("toolCalls")}
        restate(call, {"gen_ai.output.messages": [message]})


def _said(result: Any) -> Any:
    fields = mapping(result)
    if fields.keys().isdisjoint(("text", "object")):
        return result
    return text(first(fields, ("object", "text"))) or ""


def _messages(given: Any) -> Any:
    """A message from memory holds its parts one level down."""
    listed = parsed(given)
    if isinstance(listed, list) and listed and all(isinstance(item, str) for item in listed):
        return "\n".join(listed)
    messages = mappings(given)
    return [
        one | {"content": mapping(one.get("content")).get("parts", one.get("content"))} for one in messages
    ] or given
