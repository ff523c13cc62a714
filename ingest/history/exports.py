"""Tells which tool a JSON object comes from, and reads it."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from ingest.decoded import Decoded, TooLargeError, UndecodableError
from ingest.history import console_spans, jaeger_tempo, langfuse, langsmith
from ingest.history.chat_logs import ChatLog, Conversations, Holds, holds_message, read_chat, read_messages
from ingest.history.chat_spans import chat_records
from ingest.history.fields import Fields, mapping, snake_case
from ingest.history.format_hints import unknown_object
from ingest.otlp.rules import MAX_RECORDS

# Each test is given the keys in snake case. The first match counts.
ROW_KINDS: list[tuple[Callable[[Collection[str]], bool], Callable[[Fields], Decoded]]] = [
    (langsmith.is_run, langsmith.read_run),
    (langsmith.is_feedback, langsmith.read_feedback),
    (console_spans.is_annotation, console_spans.read_annotation),
    (console_spans.is_span, console_spans.read_span),
    (console_spans.is_node_span, console_spans.read_node_span),
    (console_spans.is_log, console_spans.read_log),
    (langfuse.is_observation, langfuse.read_observation),
    (langfuse.is_score, langfuse.read_score),
    (langfuse.is_trace, langfuse.read_trace),
    (jaeger_tempo.is_otlp_span, jaeger_tempo.read_otlp_span),
]
# Where APIs and download scripts put their lists.
_LIST_KEYS = (
    *("data", "result", "results", "items", "trace", "traces", "spans", "runs", "observations"),
    *("scores", "feedback", "annotations", "conversations", "sessions", "threads"),
)


class Line(Decoded):
    """A line of a chat log that is read with the other lines of its conversation."""

    chat: ChatLog | None = None


def read_object(document: Any) -> Decoded:
    if not isinstance(document, dict):
        raise UndecodableError("Expected a JSON object")
    if "resourceSpans" in document or "resource_spans" in document:
        return jaeger_tempo.read_otlp(document)
    if isinstance(document.get("batches"), list):
        return jaeger_tempo.read_tempo(document)
    if jaeger_tempo.is_jaeger_trace(document):
        return jaeger_tempo.read_jaeger_trace(document)
    if rows := _frame_rows(document):
        return read_list(rows)
    keys = snake_case(document).keys()
    if read := next((read for matches, read in ROW_KINDS if matches(keys)), None):
        return read(document)
    if "observations" in document and langfuse.is_trace(snake_case(trace := mapping(document.get("trace")))):
        return langfuse.read_trace(
            trace | {key: document[key] for key in ("observations", "scores") if document.get(key)}
        )
    if chat := read_chat(document):
        return chat_records(chat) if chat.is_whole else Line(chat=chat)
    if not (lists := [document[key] for key in _LIST_KEYS if isinstance(document.get(key), list | dict)]):
        raise UndecodableError(unknown_object(document))
    decoded = Decoded()
    for items in lists:
        decoded.extend(read_list(items if isinstance(items, list) else [items]))
    return decoded


def read_list(items: list[Any]) -> Decoded:
    if is_conversation(items):
        return chat_records(ChatLog(Holds.CONVERSATION, read_messages(items), {}))
    return read_items(items, lambda item: read_list(item) if isinstance(item, list) else read_object(item))


def is_conversation(items: list[Any]) -> bool:
    """Whether the list is one conversation. Messages that carry a conversation id are grouped by it instead."""
    return bool(items) and holds_message(items[0]) and not ChatLog(Holds.MESSAGE, [], items[0]).conversation_id


def read_items(items: Iterable[Any], read: Callable[[Any], Decoded]) -> Decoded:
    """An unreadable item is rejected without failing the others."""
    decoded, conversations = Decoded(), Conversations()
    for number, item in enumerate(items, 1):
        try:
            part = read(item)
        except UndecodableError as error:
            decoded.reject(str(error), f"item {number}")
            continue
        if isinstance(part, Line) and part.chat:
            conversations.add(part.chat)
        part.reasons = [f"item {number}: {reason}" for reason in part.reasons]
        decoded.extend(part)
        if len(decoded.records) > MAX_RECORDS:
            raise TooLargeError(f"The list holds more than {MAX_RECORDS:,} records; write one item a line")
    for log in conversations:
        decoded.extend(chat_records(log))
    return decoded


def _frame_rows(document: Fields) -> list[Fields]:
    """The rows of a pandas data frame that was saved by columns, which is the default, or split."""
    if isinstance(columns := document.get("columns"), list) and isinstance(rows := document.get("data"), list):
        return [dict(zip(map(str, columns), row, strict=False)) for row in rows if isinstance(row, list)]
    if len(document) < 3 or not all(isinstance(column, dict) for column in document.values()):
        return []
    if not any(matches(snake_case(document).keys() | {"span_id"}) for matches, _ in ROW_KINDS):
        return []
    found: dict[str, Fields] = {}
    for name, column in document.items():
        for index, cell in column.items():
            found.setdefault(index, {"span_id": index})[name] = cell
    return list(found.values())
