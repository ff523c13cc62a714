"""MLflow Tracing, which writes the value of every attribute as JSON."""

from collections.abc import Sequence

from attribution.analysis.dialects.langgraph import spoken
from attribution.analysis.dialects.tracers import Tracer
from attribution.analysis.dialects.translated import INPUT, usage_attributes
from attribution.analysis.dialects.usage import Usage
from attribution.analysis.dialects.values import count, label, mapping
from attribution.analysis.model import Message, TokenShares
from ingest.json_text import unquoted
from ingest.records import Attributes, Event, Span

_KINDS = {"CHAT_MODEL": "LLM", "MEMORY": "RETRIEVER", **dict.fromkeys(("UNKNOWN", "WORKFLOW", "TASK"), "CHAIN")}
_RESULT = "gen_ai.tool.call.result"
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
            return {INPUT: messages, _RESULT: unquoted(attributes.get(_RESULT))}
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
        metadata = self.metadata(span)
        # A graph that runs inside a node inherits that node's name.
        is_node = metadata.get("checkpoint_ns") != metadata.get("langgraph_checkpoint_ns")
        return (is_node and label(metadata, ("langgraph_node",))) or label(metadata, ("lc_agent_name",)) or "LangGraph"

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        messages = super().reply(span, events)
        return messages if "mlflow.spanType" in span.attributes else list(map(spoken, messages))
