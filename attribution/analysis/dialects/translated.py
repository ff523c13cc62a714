"""The base of dialects whose spans hold the conventions' data under other names."""

from typing import Any

from msgspec.structs import replace

from attribution.analysis.dialects.generic import Dialect
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.usage import Usage
from attribution.analysis.dialects.values import parsed
from ingest.records import Attributes, Span

KIND, INPUT, OUTPUT = "openinference.span.kind", "input.value", "output.value"
OPERATION, FINISH_REASONS = "gen_ai.operation.name", "gen_ai.response.finish_reasons"
_USAGE_KEYS = (
    *("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "gen_ai.usage.cache_read.input_tokens"),
    *("gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.total_tokens"),
)


class Translated(Dialect):
    """Translates each span into the conventions, so that the generic reader can read it."""

    superseded: tuple[str, ...] = ()  # Convention keys that this dialect uses with another meaning.

    def translation(self, span: Span) -> Attributes:
        raise NotImplementedError

    def classify(self, node: Node) -> None:
        restate(node, self.translation(node.span), self.superseded)
        super().classify(node)


def restate(node: Node, changes: Attributes, removed: tuple[str, ...] = ()) -> None:
    """Gives the node a changed copy of its span. Changes whose value is None are ignored."""
    attributes = node.span.attributes | {key: value for key, value in changes.items() if value is not None}
    for key in removed:
        if changes.get(key) is None:
            attributes.pop(key, None)
    node.sent, node.span = node.sent or node.span, replace(node.span, attributes=attributes)


def usage_attributes(usage: Usage) -> Attributes:
    counts = usage.input, usage.output, *usage.shares, usage.total
    return {key: tokens for key, tokens in zip(_USAGE_KEYS, counts, strict=True) if tokens}


def finish_reasons(span: Span) -> Any:
    """Some exporters write the list as JSON."""
    return parsed(span.attributes.get(FINISH_REASONS))
