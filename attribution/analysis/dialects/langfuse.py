"""The Langfuse SDKs, from version 3, which is built on OpenTelemetry."""

from msgspec.structs import replace

from attribution.analysis.dialects.control_flow import control_flow
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.tracers import Tracer, prefixed_metadata
from attribution.analysis.dialects.translated import usage_attributes
from attribution.analysis.dialects.usage import Usage, provider_usage
from attribution.analysis.dialects.values import amount, count, first, label, mapping
from attribution.analysis.model import TokenShares
from ingest.records import STATUS_ERROR, Attributes, Span

_KINDS = {"generation": "LLM", "span": "CHAIN", "event": "CHAIN"}
_OWN = "langfuse.observation."


class Langfuse(Tracer):
    scopes = ("langfuse",)
    markers = (f"{_OWN}type", f"{_OWN}model.name", f"{_OWN}input")
    capture_hint = (
        "Leave capture_input and capture_output on in Langfuse, or give each observation its input and output."
    )

    def translation(self, span: Span) -> Attributes:
        attributes = span.attributes
        model = first(attributes, (f"{_OWN}model.name", f"{_OWN}model"))
        kind = label(attributes, (f"{_OWN}type",)).lower() or ("generation" if model else "")
        given, returned = (
            first(attributes, (_OWN + side, f"langfuse.trace.{side}") if not span.parent_span_id else (_OWN + side,))
            for side in ("input", "output")
        )
        return {
            **self.call(_KINDS.get(kind, kind.upper()) or None, given, returned),
            **usage_attributes(_usage(mapping(attributes.get(f"{_OWN}usage_details")))),
            "llm.model_name": model,
            "llm.cost.total": _cost(mapping(attributes.get(f"{_OWN}cost_details"))),
            "llm.prompt_template.version": attributes.get(f"{_OWN}prompt.version"),
            "service.version": first(attributes, ("langfuse.release",)) or span.resource.get("langfuse.release"),
            "metadata": prefixed_metadata(attributes, f"{_OWN}metadata.") or attributes.get(f"{_OWN}metadata"),
        }

    def classify(self, node: Node) -> None:
        """Langfuse has its own status attributes.

        LangGraph's control-flow exceptions are there too, at default level.
        """
        super().classify(node)
        span = node.span
        is_error = span.attributes.get(f"{_OWN}level") == "ERROR"
        message = label(span.attributes, (f"{_OWN}status_message",))
        if is_error or message:
            failed = replace(span, status=STATUS_ERROR, status_message=message or span.status_message)
            if is_error or control_flow(Node(failed))[0]:
                node.span = failed


def _usage(details: Attributes) -> Usage:
    """Langfuse counts each token under one key, such as input or input_cache_read. It also takes OpenAI's object."""
    if "input" not in details and "output" not in details:
        return provider_usage(details)
    counts = {key: count(value) for key, value in details.items() if "priority" not in key}

    def total(*words: str) -> int:
        return sum(tokens for key, tokens in counts.items() if any(word in key for word in words))

    given, made = counts.get("input", 0), counts.get("output", 0)
    # Earlier SDKs include cache and reasoning tokens, as only the total shows.
    if counts.get("total") != given + made:
        given, made = total("input", "cache"), total("output", "reasoning")
    shares = TokenShares(total("cache_read", "cached"), total("cache_creation", "cache_write"), total("reasoning"))
    return Usage(given, made, shares)


def _cost(details: Attributes) -> float | None:
    if (total := amount(first(details, ("total", "total_cost")))) is not None:
        return total
    parts = [part for value in details.values() if (part := amount(value)) is not None]
    return sum(parts) if parts else None
