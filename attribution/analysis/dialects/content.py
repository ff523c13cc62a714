"""Where the conventions keep a span's messages: in attributes, in span events, or in log records."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from attribution.analysis.dialects.messages import ROLES, flattened_messages, is_blocks, message_from, read_messages
from attribution.analysis.dialects.values import first, label, mapping, parsed
from attribution.analysis.model import Message
from attribution.analysis.remembering import Remembered
from ingest.records import DROPPED_ATTRIBUTES_KEY, Attributes, Event, Span

_INSTRUCTIONS_KEY = "gen_ai.system_instructions"
_PROMPT_KEYS = ("gen_ai.input.messages", "gen_ai.prompt")
_FLAT_PROMPT_PREFIXES = ("llm.input_messages.", "gen_ai.prompt.")
_REPLY_KEYS = ("gen_ai.output.messages", "gen_ai.completion")
# A flattened reply has at least one of these keys, listed by prefix.
_FLAT_REPLY_KEYS = {
    "llm.output_messages.": (
        "llm.output_messages.0.message.role",
        "llm.output_messages.0.message.content",
        "llm.output_messages.1.message.role",
    ),
    "gen_ai.completion.": ("gen_ai.completion.0.role", "gen_ai.completion.0.content"),
}
_ANY_REPLY_KEYS = (*_REPLY_KEYS, *chain(*_FLAT_REPLY_KEYS.values()))


def prompt(span: Span, events: Sequence[Event]) -> list[Message]:
    attributes = span.attributes
    messages = read_messages(recorded, "user") if (recorded := first(attributes, _PROMPT_KEYS)) is not None else []
    # Outside model calls, the flattened messages can be a stale copy of the user's first question.
    if not messages and ("input.value" not in attributes or is_model_call(attributes)):
        keys = " ".join(attributes)
        for prefix in _FLAT_PROMPT_PREFIXES:
            if not messages and prefix in keys:
                messages = flattened_messages(attributes, prefix, "user")
    if not messages and (span.events or events):
        messages = _prompt_in_events(span, events)
    messages = messages or read_messages(attributes.get("input.value"), "user")
    if DROPPED_ATTRIBUTES_KEY in attributes:
        messages = max(messages, read_messages(attributes.get("input.value"), "user"), key=len)
    return _instructions(attributes) + messages if _INSTRUCTIONS_KEY in attributes else messages


def reply(span: Span, events: Sequence[Event]) -> list[Message]:
    attributes = span.attributes
    messages = [] if attributes.keys().isdisjoint(_ANY_REPLY_KEYS) else _reply_in_attributes(attributes)
    if not messages and (span.events or events):
        messages = _reply_in_events(span, events)
    response = attributes.get("output.value")
    # LangChain's result of a call that was cut off before its first word.
    if messages or (isinstance(response, str) and response.startswith('{"generations": [[]]')):
        return messages
    return read_messages(response, "assistant")


def is_model_call(attributes: Attributes) -> bool:
    return attributes.get("openinference.span.kind") == "LLM" or "gen_ai.request.model" in attributes


def event_fields(span: Span, events: Sequence[Event]) -> Iterator[tuple[str, Attributes]]:
    """The name and fields of each span event, then of each log record."""
    for span_event in span.events:
        yield span_event.name, span_event.attributes
    for event in events:
        yield event.name, event.attributes | mapping(event.body)


def _instructions(fields: Attributes) -> list[Message]:
    value = fields.get(_INSTRUCTIONS_KEY)
    if isinstance(value, str):
        return _usual_instructions[value]
    return [] if value is None else _read_instructions(value)


def _read_instructions(recorded: Any) -> list[Message]:
    return message_from("system", _blocks_or_text(recorded))


# Every call of an agent repeats its instructions.
_usual_instructions: Remembered[str, list[Message]] = Remembered(_read_instructions, most_bytes=2 * 2**20)


def _reply_in_attributes(attributes: Attributes) -> list[Message]:
    recorded = first(attributes, _REPLY_KEYS)
    if recorded != "[]" and (messages := read_messages(recorded, "assistant")):
        return messages
    for prefix, keys in _FLAT_REPLY_KEYS.items():
        if not attributes.keys().isdisjoint(keys) and (messages := flattened_messages(attributes, prefix, "assistant")):
            return messages
    return []


def _prompt_in_events(span: Span, events: Sequence[Event]) -> list[Message]:
    messages = []
    for name, fields in event_fields(span, events):
        messages += _instructions(fields) + read_messages(first(fields, _PROMPT_KEYS), "user")
        if role := ROLES.get(name.removeprefix("gen_ai.").removesuffix(".message")):
            messages += _event_message(role, mapping(fields.get("gen_ai.event.content")) or fields)
    return messages


def _reply_in_events(span: Span, events: Sequence[Event]) -> list[Message]:
    for name, fields in event_fields(span, events):
        messages = read_messages(first(fields, _REPLY_KEYS), "assistant")
        if name == "gen_ai.choice":
            fields = mapping(fields.get("gen_ai.event.content")) or fields
            said = fields.get("message", fields)
            messages = _event_message("assistant", said if isinstance(said, dict) else {"content": said})
        if messages:
            return messages
    return []


def _event_message(role: str, fields: Attributes) -> list[Message]:
    content = fields.get("content")
    body = content["parts"] if isinstance(content, dict) and "parts" in content else _blocks_or_text(content)
    return message_from(role, body, fields.get("tool_calls"), label(fields, ("tool_call_id", "id")))


def _blocks_or_text(value: Any) -> Any:
    """Parses content blocks, but leaves an answer that merely is a JSON array as it was written."""
    body = parsed(value)
    if not is_blocks(body) or not body or (body is not value and isinstance(body[0], str)):
        return value
    return body if any(message.text or message.requests for message in message_from("user", body)) else value
