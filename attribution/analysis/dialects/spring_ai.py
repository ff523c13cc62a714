"""Spring AI. Each `ChatClient` call is an agent's turn."""

from collections.abc import Sequence
from itertools import pairwise

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.content import event_fields
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.translated import (
    FINISH_REASONS,
    INPUT,
    KIND,
    OPERATION,
    OUTPUT,
    Translated,
    finish_reasons,
)
from attribution.analysis.dialects.values import first, label, parsed, text
from attribution.analysis.model import Message
from ingest.json_text import unquoted
from ingest.records import Attributes, Event, Span

_KIND = "spring.ai.kind"
_OPERATIONS = {"chat_client": "invoke_agent", "tool_call": "execute_tool"}
_PROMPT_LOGS = ("Chat Model Prompt Content:", "Chat Client Prompt Content:")
_REPLY_LOGS = ("Chat Model Completion:", "Chat Client Completion:")


class SpringAI(Translated):
    scopes = ("org.springframework",)
    markers = (_KIND, "spring.ai.model.request.tool.names")
    capture_hint = (
        "Set spring.ai.tools.observations.include-content, spring.ai.chat.observations.log-prompt and "
        "spring.ai.chat.observations.log-completion to true, and export logs over OTLP."
    )

    def translation(self, span: Span) -> Attributes:
        attributes = span.attributes
        kind = label(attributes, (_KIND,))
        if kind == "vector_store" and attributes.get("db.operation.name") == "query":
            found = attributes.get("db.vector.query.response.documents")
            return {KIND: "RETRIEVER", INPUT: attributes.get("db.vector.query.content"), OUTPUT: found}
        # Micrometer writes "none" for a value that is missing.
        answered_by = attributes.get("gen_ai.response.model")
        return {
            OPERATION: "embeddings" if attributes.get(OPERATION) == "embedding" else _OPERATIONS.get(kind),
            FINISH_REASONS: finish_reasons(span),
            "gen_ai.response.model": "" if answered_by == "none" else None,
            "gen_ai.tool.name": attributes.get("spring.ai.tool.definition.name"),
            "gen_ai.tool.call.id": attributes.get("spring.ai.tool.call.id"),
            "gen_ai.tool.call.arguments": attributes.get("spring.ai.tool.call.arguments"),
            "gen_ai.tool.call.result": unquoted(attributes.get("spring.ai.tool.call.result")),
            "gen_ai.tool.definitions": first(
                attributes, ("spring.ai.model.request.tool.names", "spring.ai.chat.client.tool.names")
            ),
        }

    def agent_name(self, span: Span) -> str:
        return "" if _KIND in span.attributes else super().agent_name(span)

    def relate(self, nodes: list[Node]) -> None:
        """A model that runs its own tools reports cumulative usage within an advisor, so subtract the last call's."""
        for node in nodes:
            if node.span.attributes.get("spring.ai.advisor.name") == "call":
                calls = [(child, self.tokens(child.span)) for child in node.children if child.kind is kinds.LLM]
                for (_, before), (call, after) in pairwise(calls):
                    if after[0] > before[0] > 0 and after[1] > before[1]:
                        call.tokens = after[0] - before[0], after[1] - before[1]

    def prompt(self, span: Span, events: Sequence[Event]) -> list[Message]:
        if (texts := _texts(span, events, "gen_ai.prompt", _PROMPT_LOGS)) is None:
            return super().prompt(span, events)
        # No roles are recorded. The last text is the request, and the others are its context.
        return [Message("system", earlier) for earlier in texts[:-1]] + [Message("user", last) for last in texts[-1:]]

    def reply(self, span: Span, events: Sequence[Event]) -> list[Message]:
        texts = _texts(span, events, "gen_ai.completion", _REPLY_LOGS)
        return super().reply(span, events) if texts is None else [Message("assistant", "\n".join(texts))]


def _texts(span: Span, events: Sequence[Event], key: str, headings: tuple[str, ...]) -> list[str] | None:
    """Reads texts from a JSON-like but unescaped list in an attribute, an event or a log line."""
    logged = (event.body for event in events if isinstance(event.body, str) and event.body.startswith(headings))
    stated = (fields[key] for _, fields in [("", span.attributes), *event_fields(span, events)] if key in fields)
    listed = next(stated, None) or next((line.partition(":")[2].strip() for line in logged), None)
    items = parsed(listed)
    if isinstance(items, str) and items.startswith('["') and items.endswith('"]'):
        items = items[2:-2].split('", "')
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return None
    return [said for item in items if (said := text(item))]
