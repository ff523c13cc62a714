from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import Dialect
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.values import label


class Strands(Dialect):
    scopes = ("strands.",)

    def relate(self, nodes: list[Node]) -> None:
        """Structured output is delivered by a tool, whose arguments are the answer."""
        for node in nodes:
            if node.kind is kinds.TOOL and _is_output_tool(node) and self.error(node) is None:
                node.kind, node.output = kinds.ANSWER, self.arguments(node)


def _is_output_tool(node: Node) -> bool:
    return label(node.span.attributes, ("gen_ai.tool.description",)).startswith("IMPORTANT: This StructuredOutputTool")
