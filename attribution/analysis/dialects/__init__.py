"""Reads the spans of any framework. Each module here holds one framework's quirks; `generic` reads the rest."""

from collections.abc import Sequence
from functools import lru_cache

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.any_agent import AnyAgent
from attribution.analysis.dialects.autogen import AutoGen
from attribution.analysis.dialects.claude import ClaudeAgentSDK, ClaudeCode
from attribution.analysis.dialects.crewai import CrewAI, CrewAIOpenLLMetry
from attribution.analysis.dialects.generic import Dialect, OpenInference
from attribution.analysis.dialects.google_adk import GoogleADK, GoogleADKOpenInference
from attribution.analysis.dialects.langfuse import Langfuse
from attribution.analysis.dialects.langgraph import LangGraphOpenInference, LangGraphOpenLLMetry
from attribution.analysis.dialects.langsmith import LangSmith
from attribution.analysis.dialects.litellm import LiteLLM
from attribution.analysis.dialects.llama_index import LlamaIndex
from attribution.analysis.dialects.mastra import Mastra
from attribution.analysis.dialects.mlflow import MLflow
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.openai_agents import OpenAIAgents, OpenAIAgentsGenAI
from attribution.analysis.dialects.openllmetry import OpenLLMetry, OpenLLMetryGemini
from attribution.analysis.dialects.pydantic_ai import PydanticAI
from attribution.analysis.dialects.smolagents import Smolagents
from attribution.analysis.dialects.spring_ai import SpringAI
from attribution.analysis.dialects.strands import Strands
from attribution.analysis.dialects.trajectories import Trajectories
from attribution.analysis.dialects.vercel_ai import VercelAI, VercelAI7
from attribution.analysis.model import Message, ToolRequest
from ingest.records import Event, Span

# The first whose scope matches wins, so the general OpenInference reader comes last.
_DIALECTS = (
    AnyAgent(),
    AutoGen(),
    ClaudeAgentSDK(),
    ClaudeCode(),
    CrewAI(),
    CrewAIOpenLLMetry(),
    GoogleADK(),
    GoogleADKOpenInference(),
    Langfuse(),
    LangGraphOpenInference(),
    LangGraphOpenLLMetry(),
    LangSmith(),
    LlamaIndex(),
    Mastra(),
    MLflow(),
    OpenAIAgents(),
    OpenAIAgentsGenAI(),
    OpenLLMetry(),
    OpenLLMetryGemini(),
    PydanticAI(),
    Smolagents(),
    SpringAI(),
    Strands(),
    Trajectories(),
    VercelAI(),
    VercelAI7(),
    LiteLLM(),  # It also writes its marker on other libraries' spans.
    OpenInference(),
)
_GENERIC = Dialect()
_BY_MARKER = {marker: dialect for dialect in _DIALECTS for marker in dialect.markers}
_MARKERS = frozenset(_BY_MARKER)


def dialect_of(span: Span) -> Dialect:
    if dialect := _by_scope(span.scope):
        return dialect
    if _MARKERS.isdisjoint(span.attributes):
        return _GENERIC
    return next(dialect for marker, dialect in _BY_MARKER.items() if marker in span.attributes)


def conversation(span: Span, events: Sequence[Event]) -> tuple[list[Message], list[Message]]:
    """What a span was given and what it gave back. `events` may be those of its whole run."""
    node = Node(span, [event for event in events if (event.trace_id, event.span_id) == (span.trace_id, span.span_id)])
    dialect = dialect_of(span)
    dialect.classify(node)
    if node.kind in (kinds.TOOL, kinds.DELEGATION, kinds.HANDOFF, kinds.ANSWER):
        dialect.fill(node)
        asked = [Message("assistant", "", [ToolRequest(node.name, node.input, node.call_id)])] if node.input else []
        return asked, [Message("tool", node.output, call_id=node.call_id)] if node.output else []
    given, returned = dialect.prompt(node.span, node.events), dialect.reply(node.span, node.events)
    # Some frameworks record the whole history on both sides.
    if len(returned) > len(given) and returned[: len(given)] == given:
        returned = returned[len(given) :]
    elif len(given) > len(returned) > 0 and given[-len(returned) :] == returned:
        given = given[: -len(returned)]
    return given, returned


@lru_cache(maxsize=256)
def _by_scope(scope: str) -> Dialect | None:
    return next((dialect for dialect in _DIALECTS if scope.startswith(dialect.scopes)), None)
