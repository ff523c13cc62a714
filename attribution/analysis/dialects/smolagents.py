"""smolagents, under OpenInference. An agent answers by calling a tool, whose output is therefore no evidence."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import OpenInference, default_name
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.values import label, mapping, python_as_json, text
from attribution.analysis.model import Message, ToolDefinition
from ingest.records import Event, Span

_ANSWER_TOOL = "final_answer"
_FATAL = "AgentGenerationError"
# A full result, and the events that a streamed run records in place of its answer.
_PRINTED = ("RunResult(", "ToolCall(", "ChatMessageStreamDelta(", "PlanningStep(", "ActionStep(")
_MANAGED_TASK = re.compile(
    r"\AYou're a helpful agent named [^\n]*\n[^\n]*\n---\nTask:\n(.*)\n---\nYou're helping", re.S
)
_MANAGED_NAME = re.compile(r"\ANew task:\nYou're a helpful agent named '([^'\n]+)'")


class Smolagents(OpenInference):
    scopes = ("openinference.instrumentation.smolagents",)
    markers = ("smolagents.max_steps",)

    def classify(self, node: Node) -> None:
        super().classify(node)
        if node.kind is kinds.TOOL and node.name == _ANSWER_TOOL:
            node.kind = kinds.ANSWER

    def relate(self, nodes: list[Node]) -> None:
        """The span of an agent that raises is never ended, so only its steps arrive."""
        steps = [node for node in nodes if node.parent is None and node.span.name.startswith("Step ")]
        for step in steps:
            given = (m.text for child in step.children[:1] for m in self.prompt(child.span, ()) if m.role == "user")
            named = _MANAGED_NAME.match(next(given, ""))
            step.input = step.output = ""  # Neither is the run's request or result.
            for child in step.children:
                child.owner = child.owner or (named[1] if named else default_name(step))
        last = max(nodes, key=lambda node: node.span.end_ns) if steps else None
        if last and last in steps and last.span.status_message.startswith(_FATAL):
            # No span above it will come, so its error is the run's.
            last.sent, last.span = last.span, replace(last.span, remote_parent=True)

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return list(map(_with_answer, super().reply(span, events)))

    def tool_definitions(self, span: Span) -> list[ToolDefinition]:
        return [tool for tool in super().tool_definitions(span) if tool.name != _ANSWER_TOOL]

    def task(self, node: Node) -> str | None:
        task = text(mapping(node.span.attributes.get("input.value")).get("task"))
        managed = _MANAGED_TASK.match(task or "")
        return managed[1] if managed else task

    def answer(self, node: Node) -> str | None:
        if label(node.span.attributes, ("output.value",)).startswith(_PRINTED):
            return None
        return python_as_json(super().answer(node))

    def arguments(self, node: Node) -> str | None:
        call = mapping(node.span.attributes.get("input.value"))
        if "kwargs" not in call:
            return super().arguments(node)
        named, listed = mapping(call["kwargs"]), call.get("args")
        if listed and isinstance(listed, list):
            names = mapping(node.span.attributes.get("tool.parameters"))
            if len(listed) > len(names):
                return text(named or listed)
            # A tool also takes its arguments as one dictionary.
            if len(listed) == 1 and isinstance(listed[0], dict) and listed[0].keys() <= names.keys():
                return text(listed[0] | named)
            named = dict(zip(names, listed, strict=False)) | named
        return text(named)


def _with_answer(message: Message) -> Message:
    said = message.text
    for request in message.requests:
        if request.name == _ANSWER_TOOL:
            said = text(mapping(request.arguments).get("answer", request.arguments)) or ""
    requests = [request for request in message.requests if request.name != _ANSWER_TOOL]
    return Message(message.role, said, requests, message.call_id)
