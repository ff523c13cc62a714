"""LlamaIndex's agent workflows, under OpenInference. Steps record only cut-off reprs, so content comes from calls."""

import re
from itertools import pairwise

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import OpenInference
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.values import label, mapping, mappings, python_as_json, text

_AGENT_NAME = re.compile(r"current_agent_name='([^']+)'")
_DEFAULT_AGENT = "Agent"


class LlamaIndex(OpenInference):
    scopes = ("openinference.instrumentation.llama_index",)

    def classify(self, node: Node) -> None:
        super().classify(node)
        span = node.span
        if span.name.endswith("._prepare_chat_with_tools"):
            node.kind = kinds.OTHER
        elif span.name.endswith(".run_agent_step"):
            names = _AGENT_NAME.findall(label(span.attributes, ("input.value",)))
            node.kind, node.name = kinds.AGENT, names[-1] if names and names[-1] != _DEFAULT_AGENT else ""

    def relate(self, nodes: list[Node]) -> None:
        for node in nodes:
            if node.span.name.endswith("Agent.run"):
                node.kind = kinds.AGENT
                node.name = next((child.name for child in node.children if child.kind is kinds.AGENT), "")
                self._read_tools(node)
            elif node.span.name == "AgentWorkflow.run":
                self._read_tools(node)
            elif node.kind is kinds.AGENT:
                # A stream's span ends before its request is sent, so a client's span comes after it, not inside.
                for call, after in pairwise(node.children):
                    is_stream = call.kind is kinds.LLM and "stream_" in call.span.name
                    if is_stream and after.kind is kinds.LLM and after.span.scope != call.span.scope:
                        after.parent = call

    def task(self, node: Node) -> str | None:
        return None if _is_workflow(node) else super().task(node)

    def answer(self, node: Node) -> str | None:
        if not _is_workflow(node):
            return super().answer(node)
        # A ReAct agent returns only what follows its model's thought.
        for parser in node.children[-1:]:
            if parser.span.name == "ReActOutputParser.parse":
                said = label(mapping(parser.span.attributes.get("input.value")), ("output",))
                thought, _, answer = said.partition("Answer:")
                if "Thought:" in thought and "Action:" not in thought:
                    return text(answer) or None
        return None

    def arguments(self, node: Node) -> str | None:
        keywords = mapping(mapping(node.span.attributes.get("input.value")).get("kwargs"))
        keywords = {name: value for name, value in keywords.items() if name != "ctx"}
        return text(keywords) if keywords else super().arguments(node)

    def result(self, node: Node) -> str | None:
        returned = mapping(node.span.attributes.get("output.value"))
        if "raw_output" not in returned:
            return super().result(node)
        return "\n".join(label(block, ("text",)) for block in mappings(returned.get("blocks"))) or text(
            returned["raw_output"]
        )

    def _read_tools(self, workflow: Node) -> None:
        """Tools run beside the step that asked for them, and a ReAct agent asks only in its text."""
        step: Node | None = None
        tools: list[Node] = []
        for child in workflow.children:
            span = child.span
            if child.kind is kinds.AGENT:
                step, tools = child, []
            elif step and span.name.endswith(".call_tool"):
                child.parent = step
                tools += [tool for tool in child.children if tool.kind is kinds.TOOL and not tool.span.failed]
            elif step and len(tools) == 1 and label(span.attributes, ("output.value",)).startswith("StopEvent("):
                # With `return_direct`, the tool's result is the answer.
                step.output = python_as_json(self.result(tools[0]))


def _is_workflow(node: Node) -> bool:
    return node.span.name.endswith((".run", ".run_agent_step"))
