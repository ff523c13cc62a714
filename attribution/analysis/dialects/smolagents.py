"""smolagents, under OpenInference. An agent answers by calling a tool, whose output is therefore no evidence."""

import re
from collections.abc import Sequence

from attribution.analysis.dialects.generic import OpenInference
from attribution.analysis.dialects.node import Kind, Node
from attribution.analysis.dialects.values import mapping, text
from attribution.analysis.model import Message, ToolDefinition
from ingest.records import Event, Span

_ANSWER_TOOL = "final_answer"
_MANAGED_TASK = re.compile(
    r"\AYou're a helpful agent named [^\n]*\n[^\n]*\n---\nTask:\n(.*)\n---\nYou're helping", re.S
)


class Smolagents(OpenInference):
    scopes = ("openinference.instrumentation.smolagents",)
    markers = ("smolagents.max_steps",)

    def classify(self, node: Node) -> None:
        super().classify(node)
        if node.kind is Kind.TOOL and node.name == _ANSWER_TOOL:
            node.kind = Kind.ANSWER

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        return list(map(_with_answer, super().reply(span, events)))

    def tool_definitions(self, span: Span) -> list[ToolDefinition]:
        return [tool for tool in super().tool_definitions(span) if tool.name != _ANSWER_TOOL]

    def task(self, node: Node) -> str | None:
        task = text(mapping(node.span.attributes.get("input.value")).get("task"))
        managed = _MANAGED_TASK.match(task or "")
        return managed[1] if managed else task

    def arguments(self, node: Node) -> str | None:
        call = mapping(node.span.attributes.get("input.value"))
        if "kwargs" not in call:
            return super().arguments(node)
        return text(call["kwargs"] or call.get("args") or {})


def _with_answer(message: Message) -> Message:
    said = message.text
    for request in message.requests:
        if request.name == _ANSWER_TOOL:
            said = text(mapping(request.arguments).get("answer", request.arguments)) or ""
    requests = [request for request in message.requests if request.name != _ANSWER_TOOL]
    return Message(message.role, said, requests, message.call_id)
