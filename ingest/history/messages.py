"""Chat messages as OpenAI and Anthropic write them, in the shape of OpenTelemetry's GenAI conventions."""

import re
from contextlib import suppress
from typing import Any

from msgspec import Struct

from ingest.decoded import UndecodableError
from ingest.history.fields import Fields, first, label, mapping, mappings, number, present, time_ns
from ingest.json_text import json_bytes, text_or_json
from ingest.records import Attributes
from ingest.times import ROUNDED
from ingest.values import content_id, quoted

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot", "agent"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
TEXT, CALL, RESULT, REASONING = "text", "tool_call", "tool_call_response", "reasoning"

_TIME_KEYS = ("timestamp", "created_at", "createdAt", "created", "create_time", "time", "ts")
_DATE = re.compile(r"\d[-/.]\d\d?[-/.]\d|[A-Za-z]{3}.* \d{4}")
_SPEAKER_KEYS = ("from", "sender", "type")
_CALL_ID_KEYS = ("call_id", "tool_call_id", "tool_use_id", "id")
_CALLS = ("tool_use", "tool_call", "function_call", "custom_tool_call")
_RESULTS = ("tool_result", "tool_call_response", "function_call_output", "custom_tool_call_output")
_TEXTS = ("text", "input_text", "output_text", "refusal", "")
_MEDIA = {"image": "image", "audio": "audio", "video": "video", "file": "document", "document": "document"}


class Message(Struct):
    role: str  # system, user, assistant or tool
    parts: list[Fields]
    name: str = ""  # Of the agent or the tool.
    time_ns: int = 0
    reply_id: str = ""
    call: Attributes = {}  # What the log says of the model call that wrote it.
    verdict: str = ""  # The feedback on the line that ends with this message.
    unread_date: str = ""  # Why its date could not be read.

    def of_type(self, kind: str) -> list[Fields]:
        return [part for part in self.parts if part["type"] == kind]

    @property
    def text(self) -> str:
        return "\n".join(part["content"] for part in self.of_type(TEXT))

    @property
    def size(self) -> int:
        return len(json_bytes(self.document))

    @property
    def document(self) -> Fields:
        return {"role": self.role, "parts": self.parts}

    def after(self, history: str) -> str:
        """The hash of `history` plus this message. Reasoning is left out, so a later request's copy hashes the same."""
        return content_id(history, self.role, [part for part in self.parts if part["type"] != REASONING])


def is_message(fields: Fields) -> bool:
    if "role" in fields:
        return not fields.keys().isdisjoint(("content", "parts", "text", "message", "tool_calls", "function_call"))
    kind = label(fields, "type")
    return (
        kind in (*_CALLS, *_RESULTS, REASONING)
        or kind.endswith("_call")
        or (_speaker(fields) in ROLES and first(fields, "content", "value", "text") is not None)
    )


def _speaker(fields: Fields) -> str:
    """The first field that names a role, since a sender may also be a person's name, and a type just "message"."""
    return next((word for key in _SPEAKER_KEYS if (word := label(fields, key).strip().lower()) in ROLES), "")


def read_message(fields: Fields, envelope: Fields | None = None) -> list[Message]:
    """Tool results come first, each as a message of its own. `envelope` is the response or the line that held it."""
    around = {**(envelope or {}), **fields}
    written = label(fields, "role") or _speaker(fields)
    role, when = ROLES.get(written.strip().lower()), message_time(around)
    if "role" not in fields and role is None:
        part = _part(fields)
        return [Message("tool" if part["type"] == RESULT else "assistant", [part], time_ns=when)]
    if role is None:
        raise UndecodableError(f"The role {quoted(written)} is not system, user, assistant or tool")
    body, name = first(fields, "content", "parts", "value", "text", "message", "refusal"), label(fields, "name")
    parts = content_parts(body)
    if role == "tool" and not any(part["type"] == RESULT for part in parts):
        parts = [_part({**fields, "type": RESULT, "content": body})]
    calls = mappings(fields.get("tool_calls")) or mappings([fields.get("function_call")])
    known = {part["id"] for part in parts if part["type"] == CALL}
    parts += [part for call in calls if (part := _part({**call, "type": CALL}))["id"] not in known]
    results = [Message("tool", [part], name, when) for part in parts if part["type"] == RESULT]
    said = Message(role, [part for part in parts if part["type"] != RESULT], name, when)
    said.unread_date = "" if when else unread_date(around)
    if role == "assistant":
        said.reply_id, said.call = label(around, "id"), call_attributes(around)
    elif role == "user" and around.get("isMeta") is True:
        said.role = "tool"  # The application inserted it, so it is context, not a request.
    return [*results, said] if said.parts or not results else results


def append_messages(history: list[Message], messages: list[Message]) -> None:
    """Some logs write each block of one reply as a message."""
    for message in messages:
        last = history[-1] if history else None
        if last and last.role == message.role == "assistant" and _is_one_reply(last, message):
            last.parts += message.parts
            last.time_ns, last.call = message.time_ns or last.time_ns, message.call or last.call
            last.verdict = message.verdict or last.verdict
        else:
            history.append(message)


def _is_one_reply(earlier: Message, later: Message) -> bool:
    if earlier.reply_id and later.reply_id:
        return earlier.reply_id == later.reply_id
    # A model that has asked for a tool is not called again before the result.
    unfinished = not earlier.parts or earlier.parts[-1]["type"] != TEXT
    return earlier.name == later.name and (unfinished or not later.text)


def message_time(fields: Fields) -> int:
    """0 if there is no readable time. That is no error, since these keys may also hold counters and durations."""
    with suppress(UndecodableError):
        return time_ns(fields, *_TIME_KEYS)
    return 0


def unread_date(fields: Fields) -> str:
    """A warning, if the time looks like a date and yet cannot be read."""
    try:
        if _DATE.search(written := label(fields, *_TIME_KEYS)[:64]) or ROUNDED.fullmatch(written):
            time_ns(fields, *_TIME_KEYS)
    except UndecodableError as error:
        return f"{error}. It was left out"
    return ""


def call_attributes(fields: Fields) -> Attributes:
    usage = mapping(fields.get("usage"))
    given = mapping(first(usage, "prompt_tokens_details", "input_tokens_details"))
    written = mapping(first(usage, "completion_tokens_details", "output_tokens_details"))
    tokens = number(usage, "input_tokens", "prompt_tokens")
    read, stored = number(usage, "cache_read_input_tokens"), number(usage, "cache_creation_input_tokens")
    if tokens is not None and "prompt_tokens" not in usage:
        tokens += (read or 0) + (stored or 0)  # Anthropic counts its cache apart from the input.
    finish = label(fields, "finish_reason", "stop_reason")
    return present(
        {
            "gen_ai.request.model": label(fields, "model"),
            "gen_ai.response.finish_reasons": [finish] if finish else None,
            "gen_ai.usage.input_tokens": tokens,
            "gen_ai.usage.output_tokens": number(usage, "output_tokens", "completion_tokens"),
            "gen_ai.usage.cache_read.input_tokens": read or number(given, "cached_tokens") or None,
            "gen_ai.usage.cache_creation.input_tokens": stored or None,
            "gen_ai.usage.reasoning.output_tokens": number(written, "reasoning_tokens") or None,
        }
    )


def content_parts(body: Any) -> list[Fields]:
    if body is None or body == "":
        return []
    blocks = body if isinstance(body, list) else [body]
    if not all(isinstance(block, str) or _is_block(block) for block in blocks):
        blocks = [text_or_json(body)]
    return [{"type": TEXT, "content": block} if isinstance(block, str) else _part(block) for block in blocks]


def _is_block(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kind = label(value, "type")
    if not kind:
        return value.keys() == {"text"}
    named = kind in (*_TEXTS, *_CALLS, *_RESULTS) or kind.endswith(("_tool_use", "_result", "thinking", REASONING))
    return named or any(word in _MEDIA for word in kind.split("_"))


def _part(block: Fields) -> Fields:
    kind, call_id = label(block, "type"), label(block, *_CALL_ID_KEYS)
    if kind in _TEXTS:
        said = first(block, "text", "content", "refusal")
        return {"type": TEXT, "content": text_or_json(said.get("value") if isinstance(said, dict) else said) or ""}
    if kind in _CALLS:
        call = mapping(first(block, "function", "custom")) or block
        arguments = text_or_json(first(call, "arguments", "input", "args")) or "{}"
        return {"type": CALL, "id": call_id, "name": label(call, "name"), "arguments": arguments}
    if kind in _RESULTS:
        failed = block.get("is_error") is True or block.get("status") == "error"
        result = {"type": RESULT, "id": call_id, "response": _result(first(block, "content", "output", "response"))}
        return result | {"is_error": True} if failed else result
    if kind.endswith(("thinking", REASONING)):
        summary = "\n".join(label(step, "text") for step in mappings(block.get("summary")))
        return {"type": REASONING, "content": text_or_json(first(block, "thinking", "content", "text")) or summary}
    if kind.endswith(("_tool_use", "_call")):
        name = label(block, "name") or kind.removesuffix("_call")
        return {"type": "server_tool_call", "id": call_id, "name": name, "server_tool_call": {**block, "type": name}}
    if kind.endswith("_tool_result"):
        return {"type": "server_tool_call_response", "id": call_id, "server_tool_call_response": block}
    if (source := mapping(block.get("source"))).get("type") == TEXT or kind == "search_result":
        return {"type": TEXT, "content": _result(first(source, "data") or block.get("content"))}
    # The bytes are left out: nothing can be traced to them, and they may be megabytes.
    return {"type": "file", "modality": next((_MEDIA[word] for word in kind.split("_") if word in _MEDIA), "document")}


def _result(body: Any) -> str:
    if isinstance(body, list) and body and all(map(_is_block, body)):
        parts = content_parts(body)
        return (
            "\n".join(part["content"] for part in parts)
            if {p["type"] for p in parts} == {TEXT}
            else str(text_or_json(parts))
        )
    return text_or_json(body) or ""
