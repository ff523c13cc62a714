"""any-agent, which writes the same spans whichever framework it drives."""

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.translated import OPERATION, OUTPUT, Translated
from attribution.analysis.dialects.values import mappings
from ingest.records import Attributes, Span


class AnyAgent(Translated):
    scopes = ("any_agent", "any-agent")
    markers = ("gen_ai.output", "gen_ai.tool.args")

    def translation(self, span: Span) -> Attributes:
        attributes = span.attributes
        output = attributes.get("gen_ai.output")
        if attributes.get(OPERATION) != "call_llm":
            return {"gen_ai.tool.call.arguments": attributes.get("gen_ai.tool.args"), OUTPUT: output}
        calls = [{"name": c["tool.name"], "args": c.get("tool.args")} for c in mappings(output) if "tool.name" in c]
        reply = {"role": "assistant", "tool_calls": calls} if calls else {"role": "assistant", "content": output}
        return {OPERATION: "chat", "gen_ai.output.messages": None if output is None else [reply]}

    def classify(self, node: Node) -> None:
        super().classify(node)
        if node.kind is kinds.TOOL and node.name in ("final_answer", "final_output"):
            node.kind = kinds.ANSWER
