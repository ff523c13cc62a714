"""LangSmith's OpenTelemetry mode."""

from msgspec.structs import replace

from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.tracers import Tracer, prefixed_metadata
from attribution.analysis.dialects.translated import OPERATION, usage_attributes
from attribution.analysis.dialects.usage import provider_usage
from attribution.analysis.dialects.values import first, label, mapping
from attribution.analysis.model import Stop, StopKind
from ingest.records import STATUS_ERROR, Attributes, Span

_METADATA = "langsmith.metadata."
_STOPS = {"cancelled": StopKind.CANCELLED, "interrupted": StopKind.WAITING}


class LangSmith(Tracer):
    scopes = ("langsmith",)
    markers = ("langsmith.span.kind",)
    # LangSmith calls a prompt template a chat, a retrieval an embedding, and any run's input a prompt.
    superseded = (OPERATION, "gen_ai.prompt", "gen_ai.completion")
    capture_hint = "Unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS."

    def translation(self, span: Span) -> Attributes:
        attributes = span.attributes
        kind = label(attributes, ("langsmith.span.kind",)).upper()
        given, returned = (first(attributes, (key,)) for key in ("gen_ai.prompt", "gen_ai.completion"))
        # Hidden content is sent as an empty object.
        if returned == "{}":
            given, returned = None if given == "{}" else given, None
        usage = mapping(attributes.get(f"{_METADATA}usage_metadata")) if kind == "LLM" else {}
        return {
            **self.call(kind or None, given, returned),
            **usage_attributes(provider_usage(usage)),
            OPERATION: None if kind else attributes.get(OPERATION),
            "llm.cost.total": usage.get("total_cost"),
            "llm.model_name": attributes.get(f"{_METADATA}ls_model_name"),
            "llm.provider": attributes.get(f"{_METADATA}ls_provider"),
            "metadata": prefixed_metadata(attributes, _METADATA),
        }

    def classify(self, node: Node) -> None:
        super().classify(node)
        # A run that is exported as it starts gets a good status, which OpenTelemetry lets nothing replace.
        if node.span.events and any(event.name == "exception" for event in node.span.events):
            node.span = replace(node.span, status=STATUS_ERROR)
        if stop := _STOPS.get(label(node.span.attributes, (f"{_METADATA}ls_run_status",))):
            node.stop = Stop(stop, node.span.span_id)

    def error(self, node: Node) -> str | None:
        return None if node.stop else super().error(node)
