"""The OpenAI Agents SDK, under OpenInference."""

from attribution.analysis.dialects.generic import OpenInference
from attribution.analysis.dialects.node import Kind, Node
from attribution.analysis.model import Stop, StopKind
from ingest.records import STATUS_OK

_DEFAULT_WORKFLOW = "Agent workflow"
_HANDOFF = "handoff to "


class OpenAIAgents(OpenInference):
    scopes = ("openinference.instrumentation.openai_agents",)
    capture_hint = f"Set OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA=true. {OpenInference.capture_hint}"

    def classify(self, node: Node) -> None:
        super().classify(node)
        span = node.span
        if node.kind is Kind.AGENT and not node.owner and "graph.node.id" not in span.attributes:
            # The SDK's trace, which the instrumentor labels as an agent.
            node.kind, node.name = Kind.WORKFLOW, "" if span.name == _DEFAULT_WORKFLOW else node.name
        elif node.kind is Kind.TOOL and span.name.startswith(_HANDOFF) and "tool.name" not in span.attributes:
            # Its input and output are only the two agents' names.
            node.kind, node.target, node.input, node.output = Kind.HANDOFF, span.name.removeprefix(_HANDOFF), "", ""

    def relate(self, nodes: list[Node]) -> None:
        """A tool that needs approval ends the run with a span that has arguments, a good status and no result."""
        last_call_ns = max((node.span.start_ns for node in nodes if node.kind is Kind.LLM), default=0)
        for node in nodes:
            span = node.span
            is_last = node.kind is Kind.TOOL and span.start_ns > last_call_ns > 0 and span.status == STATUS_OK
            if is_last and "input.value" in span.attributes and "output.value" not in span.attributes:
                node.stop = Stop(StopKind.WAITING, span.span_id, node.name)
