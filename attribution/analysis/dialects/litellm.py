"""LiteLLM's `otel` callback."""

from attribution.analysis.dialects.generic import Dialect
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.usage import Usage, provider_usage
from attribution.analysis.dialects.values import label, mapping, python_as_json


class LiteLLM(Dialect):
    markers = ("metadata.usage_object",)

    def usage(self, node: Node) -> Usage:
        """Only the printed usage object holds the cached and reasoning tokens."""
        printed = mapping(python_as_json(label(node.span.attributes, self.markers)))
        return provider_usage(printed) if printed else super().usage(node)
