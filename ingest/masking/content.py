"""Strips a record down to its structure. Text is kept only under keys that are known to hold names and ids."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from ingest.identities import CONVERSATION, USER
from ingest.json_text import NOT_JSON, from_json, json_text
from ingest.records import (
    CONVERSATION_KEYS,
    OUTCOME_EVENT,
    REVIEW_EVENT,
    USER_KEYS,
    VIOLATION_EVENT,
    Attributes,
    Event,
    Link,
    Records,
    Span,
    SpanEvent,
)

MAX_LABEL_CHARS = 200
# From nine digits on, a number is more likely an id or a card, whatever its key says.
MAX_COUNT = 10**8
# A text as `repr` writes it.
QUOTATION = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.){0,200}'|"(?:[^"\\]|\\.){0,200}")""")

_LABEL_KEY = re.compile(
    r"""
    (gen_ai|llm|ai|openinference|traceloop|graph|messaging|contract|task|deployment|service)\.
        ([a-z_]+\.)*(\w*(name|[iI]d|kind|type|version|model|provider|status|state|finish_reasons?)
        |to_agent|nodes|destination|operation|waits_for|deadline|environment|label|langgraph_(node|checkpoint_ns))
    |(agent|tool|tool_call|error|exception)\.(name|id|role|type|side_effect)|(gen_ai|llm)\.system
    |(trace\.)?(evaluation|annotation)s\.\d+\.\w+\.(name|label)
    |langfuse\.(observation\.(type|level|model\.name)|environment|release)|langsmith\.span\.kind|mastra\.span\.type
    |(langfuse\.observation|langsmith)\.metadata\.(langgraph_(node|checkpoint_ns)|lc_agent_name|ls_(integration|run_status))
    |mlflow\.(spanType|llm\.(model|provider))|spring\.ai\.(kind|advisor\.name|tool\.definition\.name)
    |subagent_type|tool_name|tool_use_id|query_source_safe
    |contract\.(withheld|refused|result)
    |event\.name|agent_name|(recipient|sender)_agent_(class|type)
    |(contract|worker|event|trace|span|upstream_trace)_id|\w+_version
    """,
    re.VERBOSE,
)
# In any other event, these everyday words name content.
_OWN_LABELS = {
    VIOLATION_EVENT: ("violation_type", "remedy_path", "field", "timestamp"),
    OUTCOME_EVENT: ("verdict", "source", "scope"),
    REVIEW_EVENT: ("verdict", "source", "judged"),
}
_FIGURE_KEY = re.compile(
    r"tokens?$|token_count|usage|cost|score|(?<!ac)count$|_version$|\.version$|_ms$|_step|limit$|agreed", re.I
)
# These events are dropped, since an emptied one would look like a model or an agent that said nothing.
_MESSAGE_EVENT = re.compile(r"gen_ai\.(\w+\.message|choice|content\.\w+)|agent\.(message(\.received)?|handoff)")
# JSON that mixes structure with content, and the fields of it that are structure.
_OUTLINED: dict[str, dict[str, Any]] = {
    "metadata": dict.fromkeys(("langgraph_node", "langgraph_step", "langgraph_checkpoint_ns", "lc_agent_name"))
    | dict.fromkeys(CONVERSATION.metadata_names + USER.metadata_names),
    "task.plan": dict.fromkeys(("id", "assignee", "depends_on", "critical")),
    "message": {"message": {"models_usage": {"prompt_tokens": None, "completion_tokens": None}}},
    "crew_tasks": {"id": None},
}
# JSON of which only the counts are kept.
COUNTED = {
    *("langfuse.observation.usage_details", "langfuse.observation.cost_details"),
    *("langsmith.metadata.usage_metadata", "mlflow.chat.tokenUsage", "mlflow.llm.cost"),
}
_CLAUSE_LISTS = ("contract.broken_clauses", "contract.unchecked_clauses")
_PARTLY_KEPT = COUNTED.union(_OUTLINED, _CLAUSE_LISTS)


def without_content(records: Records) -> Records:
    events = [event for event in records.events if not _MESSAGE_EVENT.fullmatch(event.name)]
    return Records([_span(span) for span in records.spans], [_event(event) for event in events])


def _event(event: Event) -> Event:
    return msgspec.structs.replace(event, attributes=_structure(event.attributes, event.name), body=None)


def _span(span: Span) -> Span:
    events = [event for event in span.events if not _MESSAGE_EVENT.fullmatch(event.name)]
    # OpenLLMetry names a CrewAI task's span after all that the task says.
    is_named_by_content = span.scope.startswith("opentelemetry.instrumentation.crewai") and span.name.endswith(".task")
    return msgspec.structs.replace(
        span,
        name="task" if is_named_by_content else span.name,
        attributes=_structure(span.attributes),
        events=[SpanEvent(event.name, event.time_ns, _structure(event.attributes, event.name)) for event in events],
        links=[Link(link.trace_id, link.span_id, _structure(link.attributes)) for link in span.links],
        status_message="",
        warnings=[without_quotations(warning) for warning in span.warnings],
    )


def without_quotations(reason: str) -> str:
    """Blanks the bad input that a message cites through `quoted`."""
    return QUOTATION.sub("'…'", reason)


def is_count(key: str, number: float) -> bool:
    return abs(number) < MAX_COUNT and _kinds(key)[1]


def _structure(attributes: Attributes, event_name: str = "") -> Attributes:
    own = _OWN_LABELS.get(event_name, ())
    kept = {key: value for key, value in attributes.items() if _is_structure(key, value, key in own)}
    for key in attributes.keys() & _PARTLY_KEPT:
        with suppress(*NOT_JSON):
            sent = from_json(attributes[key]) if isinstance(attributes[key], str) else attributes[key]
            if key in _CLAUSE_LISTS and isinstance(sent, list):
                kept[key] = [name for name in sent if _is_structure(key, name, is_own=True)]
            elif outline := _counts(sent) if key in COUNTED else _outline(sent, _OUTLINED.get(key, {})):
                kept[key] = json_text(outline)
    return kept


def _outline(value: Any, fields: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_outline(item, fields) for item in value if isinstance(item, dict)]
    present = [name for name in fields if name in value] if isinstance(value, dict) else []
    return {name: _outline(value[name], fields[name]) if fields[name] else value[name] for name in present}


def _counts(usage: Any, depth: int = 2) -> dict[str, Any]:
    fields = usage.items() if isinstance(usage, dict) and depth else ()
    return {
        name: value if isinstance(value, int | float) else _counts(value, depth - 1)
        for name, value in fields
        if isinstance(value, dict) or (isinstance(value, int | float) and abs(value) < MAX_COUNT)
    }


def _is_structure(key: str, value: Any, is_own: bool) -> bool:
    if is_own or _kinds(key)[0]:
        return len(str(value)) <= MAX_LABEL_CHARS
    if isinstance(value, str):
        return value.replace(".", "", 1).isdecimal() and is_count(key, float(value))
    return isinstance(value, int | float) and is_count(key, value)


@lru_cache(maxsize=4096)
def _kinds(key: str) -> tuple[bool, bool]:
    return len(key) <= MAX_LABEL_CHARS and (
        key in CONVERSATION_KEYS or key in USER_KEYS or bool(_LABEL_KEY.fullmatch(key))
    ), bool(_FIGURE_KEY.search(key))
