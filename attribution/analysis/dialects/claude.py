"""Claude Code's own spans and log records, and OpenInference's spans of the Claude Agent SDK, which runs it."""

import re
from bisect import bisect_right
from operator import attrgetter
from typing import Any

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import OpenInference
from attribution.analysis.dialects.messages import tool_result
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.translated import INPUT, OPERATION, OUTPUT, Translated, restate, usage_attributes
from attribution.analysis.dialects.usage import Usage
from attribution.analysis.dialects.values import WITHHELD, count, first, label, mapping, python_as_json, text
from attribution.analysis.model import Stop, StopKind, TokenShares, ToolRequest
from ingest.records import Attributes, Event, Span

_SCOPE = "com.anthropic.claude_code"
_OPERATIONS = {"interaction": "invoke_agent", "llm_request": "chat", "tool": "execute_tool"}
_DELEGATING = ("Agent", "Task")
_OWN_THOUGHTS = ("sdk", "repl_main_thread", "agent")
_HEADING = re.compile(r"\A\[(?:TOOL INPUT|TOOL RESULT|USER)[^\n\]]*\]\n")
_NUMBERED_TEXT = re.compile(r"(llm\.output_messages\.\d+\.message\.content)\.(\d+)")
_start_of = attrgetter("span.start_ns")


class ClaudeCode(Translated):
    scopes = (_SCOPE,)
    capture_hint = (
        "Set OTEL_LOG_USER_PROMPTS, OTEL_LOG_ASSISTANT_RESPONSES, OTEL_LOG_TOOL_DETAILS and OTEL_LOG_TOOL_CONTENT "
        "to 1, and OTEL_LOGS_EXPORTER to otlp."
    )

    def translation(self, span: Span) -> Attributes:
        attributes, part = span.attributes, _part(span)
        translation: Attributes = {OPERATION: _OPERATIONS.get(part, part)}
        if part == "interaction":
            translation[INPUT] = _content(attributes.get("user_prompt"))
        elif part == "llm_request":
            keys = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
            given, made, read, written = (count(attributes.get(key)) for key in keys)
            translation |= usage_attributes(Usage(given + read + written, made, TokenShares(read, written, 0))) | {
                "llm.model_name": attributes.get("model"),
                "gen_ai.usage.cost": attributes.get("cost_usd"),
                # The main agent's history and memory files are never exported. A subagent starts from its task.
                "gen_ai.system_instructions": None if attributes.get("llm_request.context") == "tool" else WITHHELD[0],
                INPUT: _content(attributes.get("new_context")),
                OUTPUT: _content(attributes.get("response.model_output")),
            }
        elif part == "tool":
            shown = next((event.attributes for event in span.events if event.name == "tool.output"), {})
            details = {key: attributes[key] for key in ("full_command", "file_path") if key in attributes}
            translation |= {
                "tool.name": attributes.get("tool_name"),
                "tool.id": attributes.get("tool_use_id"),
                INPUT: _content(attributes.get("tool_input")) or details or None,
                OUTPUT: _content(first(shown, ("output", "content", "diff")) or attributes.get("new_context")),
            }
        return translation

    def classify(self, node: Node) -> None:
        super().classify(node)
        source = label(node.span.attributes, ("query_source_safe", "query_source"))
        if node.kind is kinds.LLM and source and not source.startswith(_OWN_THOUGHTS):
            node.kind = kinds.ASIDE  # A call for a title, or for a summary of the history or a page.

    def agent_name(self, span: Span) -> str:
        return ""

    def relate(self, nodes: list[Node]) -> None:
        results = {
            label(event.attributes, ("tool_use_id",)): event.attributes
            for node in nodes
            for event in _logged(node, "tool_result")
        }
        for node in nodes:
            if node.kind is kinds.TOOL:
                self._read_tool(node, results.get(node.call_id, {}) if node.call_id else {})
        for node in nodes:
            if thoughts := [child for child in node.children if child.kind is kinds.LLM]:
                _read_replies(node, thoughts)

    def error(self, node: Node) -> str | None:
        attributes = node.span.attributes
        if attributes.get("success") in (False, "false"):
            return text(_content(attributes.get("error"))) or super().error(node) or "failed"
        return super().error(node)

    def _read_tool(self, tool: Node, logged: Attributes) -> None:
        tool.input = tool.input or text(_content(logged.get("tool_input"))) or self.arguments(tool)
        for phase in tool.children:
            attributes = phase.span.attributes
            if _part(phase.span) == "tool.execution":
                tool.error = self.error(phase)
                if tool.name in _DELEGATING:
                    _read_subagent(tool, phase)
            elif attributes.get("decision") == "reject":
                by_person = label(attributes, ("source",)).startswith("user")
                kind, name = (StopKind.CANCELLED, "") if by_person else (StopKind.GUARDRAIL, "permissions")
                tool.stop, tool.output = Stop(kind, tool.span.span_id, name), ""


class ClaudeAgentSDK(Translated, OpenInference):
    scopes = ("openinference.instrumentation.claude_agent_sdk", "@arizeai/openinference-instrumentation-claude-agent")
    wraps_answers = False

    def translation(self, span: Span) -> Attributes:
        numbered = ((_NUMBERED_TEXT.fullmatch(key), value) for key, value in span.attributes.items())
        return {f"{match[1]}s.{match[2]}.message_content.text": value for match, value in numbered if match}

    def agent_name(self, span: Span) -> str:
        return "" if span.name.startswith("Claude") else super().agent_name(span)

    def relate(self, nodes: list[Node]) -> None:
        tools = [node for node in nodes if node.kind is kinds.TOOL]
        served = {tool.name.rpartition("__")[2] for tool in tools if tool.name.startswith("mcp__")}
        native: dict[str, Node] = {}
        for node in nodes:
            if node.kind is kinds.AGENT and node.parent and node.parent.kind is kinds.TOOL:
                node.parent.input = self.arguments(node.parent)
                _read_subagent(node.parent, node)
            for child in node.children:
                if child.span.scope.startswith(_SCOPE):
                    native |= {call.call_id: call for call in child.below(kinds.ASIDE) if call.kind is kinds.TOOL}
                elif "mcp.method.name" in child.span.attributes and child.name in served:
                    child.kind = kinds.OTHER  # The server's side of a call, with none of its content.
        # If Claude Code also traces itself, keep its spans, which have the model calls, and copy this content in.
        for tool in tools:
            if tool.call_id and (twin := native.get(tool.call_id)):
                twin.input = self.arguments(tool)
                restate(twin, {OUTPUT: tool.span.attributes.get(OUTPUT)})
                for node in (tool, *tool.children):
                    node.kind = kinds.OTHER if node.kind is kinds.AGENT or node is tool else node.kind

    def answer(self, node: Node) -> str | None:
        return text(node.span.attributes.get(OUTPUT)) or super().answer(node)


def _part(span: Span) -> str:
    return label(span.attributes, ("span.type",)) or span.name.removeprefix("claude_code.")


def _content(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return None if value == "<REDACTED>" else _HEADING.sub("", value)


def _logged(node: Node, name: str) -> list[Event]:
    return [event for event in node.events if name == (event.attributes.get("event.name") or event.name)]


def _read_subagent(call: Node, agent: Node) -> None:
    """Reads a subagent's name, task and answer from the call that started it."""
    arguments, returned = mapping(call.input), call.span.attributes.get(OUTPUT)
    report = mapping(returned)
    name = label(call.span.attributes | arguments, ("subagent_type",)) or label(report, ("agentType",))
    agent.kind, agent.name, agent.owner = kinds.AGENT, name or "subagent", ""
    agent.input = text(arguments.get("prompt"))
    if report.get("status") != "async_launched":
        agent.output = call.output = python_as_json(tool_result(report.get("content", returned)))


def _read_replies(holder: Node, thoughts: list[Node]) -> None:
    """A reply's text is logged on the model call's parent span, and the tools that it asked for are later siblings."""

    def thought_before(time_ns: int) -> Node:
        return thoughts[max(bisect_right(thoughts, time_ns, key=_start_of) - 1, 0)]

    said: dict[Node, list[str]] = {}
    by_request = {label(thought.span.attributes, ("request_id",)): thought for thought in thoughts}
    for event in _logged(holder, "assistant_response"):
        request, source = (label(event.attributes, (key,)) for key in ("request_id", "query_source"))
        words = text(_content(event.attributes.get("response")))
        if words is not None and (not source or source.startswith(_OWN_THOUGHTS)):
            said.setdefault((request and by_request.get(request)) or thought_before(event.time_ns), []).append(words)
    asked: dict[Node, list[ToolRequest]] = {thought: [] for thought in thoughts}
    for tool in holder.children:
        if tool.kind is kinds.TOOL:
            asked[thought_before(tool.span.start_ns)].append(ToolRequest(tool.name, tool.input or "", tool.call_id))
    for thought, requests in asked.items():
        thought.requests = requests
        thought.output = "\n".join(said[thought]) if thought in said else text(thought.span.attributes.get(OUTPUT))
        if thought.output is None and any(request.arguments for request in requests):
            thought.output = ""
