"""MLflow Tracing, which writes the value of every attribute as JSON."""

from attribution.analysis.dialects.tracers import Tracer
from attribution.analysis.dialects.translated import INPUT, usage_attributes
from attribution.analysis.dialects.usage import Usage
from attribution.analysis.dialects.values import count, label, mapping
from attribution.analysis.model import TokenShares
from ingest.json_text import unquoted
from ingest.records import Attributes, Span

_KINDS = {"CHAT_MODEL": "LLM", "MEMORY": "RETRIEVER", **dict.fromkeys(("UNKNOWN", "WORKFLOW", "TASK"), "CHAIN")}
_UNNAMED = "CHAIN"  # The name of every chain, once MLflow has put it into the GenAI conventions.


class MLflow(Tracer):
    scopes = ("mlflow",)
    markers = ("mlflow.spanType",)
    capture_hint = "Give each MLflow span its inputs and outputs, and unset MLFLOW_ENABLE_OTEL_GENAI_SEMCONV."

    def translation(self, span: Span) -> Attributes:
        attributes = span.attributes
        # The span has no type if MLflow already converted it to the GenAI conventions.
        if not isinstance(kind := unquoted(attributes.get("mlflow.spanType")), str):
            messages = attributes.get("gen_ai.input.messages") if span.name == _UNNAMED else None
            return {INPUT: messages}
        given, returned = (attributes.get(f"mlflow.span{side}") for side in ("Inputs", "Outputs"))
        tokens = {key: count(value) for key, value in mapping(attributes.get("mlflow.chat.tokenUsage")).items()}
        shares = TokenShares(tokens.get("cache_read_input_tokens", 0), tokens.get("cache_creation_input_tokens", 0), 0)
        usage = Usage(tokens.get("input_tokens", 0), tokens.get("output_tokens", 0), shares)
        return {
            **self.call(_KINDS.get(kind, kind), given, None if returned == "null" else returned),
            **usage_attributes(usage),
            "llm.model_name": unquoted(attributes.get("mlflow.llm.model") or attributes.get("model")),
            "llm.provider": unquoted(attributes.get("mlflow.llm.provider")),
            "llm.cost.total": mapping(attributes.get("mlflow.llm.cost")).get("total_cost"),
            "gen_ai.tool.definitions": attributes.get("mlflow.chat.tools"),
        }

    def run_name(self, span: Span) -> str:
        if span.name != _UNNAMED:
            return span.name
        return label(self.metadata(span), ("langgraph_node", "lc_agent_name")) or "LangGraph"
