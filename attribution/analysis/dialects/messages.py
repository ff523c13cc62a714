"""Chat messages in the shapes of OpenTelemetry, OpenAI, Anthropic, Bedrock, Gemini, LangChain and the AI SDK."""

import re
from contextlib import suppress
from itertools import chain
from typing import Any

from pydantic_core import from_json

from attribution.analysis.dialects.hosted import HOSTED_CALLS
from attribution.analysis.dialects.media import UNTYPED_KEYS, marker_for
from attribution.analysis.dialects.values import first, is_cut_json, label, mapping, mappings, parsed, split_list, text
from attribution.analysis.model import Message, ToolRequest
from attribution.analysis.remembering import Remembered
from ingest import json_text
from ingest.records import Attributes

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "chatbot", "tool-call", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "tool-response"), "tool"),
}
_PAIRED_ROLES = ("system", "user", "human", "assistant", "ai")
_ENVELOPE_KEYS = (
    "messages",
    "choices",
    "contents",
    "message",
    "new_message",
    "response",
    "content",
    "output",
    "generations",
    "input",
)
_ENVELOPES = range(3)  # How many may lie around a message.
_BODY_KEYS = ("parts", "content", "contents", "blocks")
_HOSTED_TYPES = ("server_tool_call", "server_tool_use", "mcp_tool_use", *HOSTED_CALLS)
_CALL_TYPES = ("tool_call", "tool-call", "tool_use", "function_call", "function", *_HOSTED_TYPES)
_RESULT_TYPES = (
    "tool_call_response",
    "tool-result",
    "tool_result",
    "function_call_output",
    "function_result",
    "server_tool_call_response",
    *(
        f"{tool}_tool_result"
        for tool in ("server", "mcp", "web_search", "web_fetch", "code_execution", "bash_code_execution")
    ),
)
# Bedrock's and Gemini's blocks have no type.
_CALL_KEYS = ("toolUse", "function_call", "functionCall")
_RESULT_KEYS = ("toolResult", "function_response", "functionResponse")
_CALL_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "toolUseId", "tool_use_id", "id")
_PAYLOAD_KEYS = ("data", "source", "base64", "image_url", "input_audio", "file", "file_id", *UNTYPED_KEYS)
_BLOCK_KEYS = frozenset(
    (
        *("block_type", "text", "json", "toolUse", "toolResult", "reasoningContent", "cachePoint"),
        *("function_call", "function_response", "functionCall", "functionResponse"),
        *("executable_code", "code_execution_result", *UNTYPED_KEYS),
    )
)
_TEXT_TYPES = ("text", "input_text", "output_text")
_FLAT_PART = re.compile(r"(contents|tool_calls)\.(\d{1,9})\.(?:.*\.)?(\w+)")
_WRAPPER_KEY = re.compile(f'"(?:{"|".join(("content", "response", "value", "text", "json", *_PAYLOAD_KEYS))})"')
_SHORTEST_HISTORY = 600
_repeated: Remembered[bytes, list[Message]] = Remembered(
    lambda item: _message(json_text.from_json(item)), most_bytes=8 * 2**20
)


def read_messages(value: Any, role: str) -> list[Message]:
    """The messages in a value. A value that holds none becomes one message from `role`."""
    if value is None:
        return []
    if type(value) is str:
        if value[:1].isalnum():
            return [] if (plain := text(value)) is None else [Message(role, plain)]
        if len(value) > _SHORTEST_HISTORY and value.startswith("[{") and (history := _history(value)):
            return history
    body = parsed(value)
    # A list of messages that was cut short is read as far as it goes.
    if isinstance(body, str) and (role == "user" or body.startswith("[")) and is_cut_json(body):
        with suppress(ValueError):
            body = from_json(body, allow_partial="trailing-strings")
    if not isinstance(body, str) and (found := enveloped_messages(body)):
        return found
    plain = text(value)
    return [] if plain is None else [Message(role, plain)]


def _history(recorded: str) -> list[Message]:
    """Parses a list of messages through a cache, since each model call repeats those of the one before."""
    try:
        return list(chain.from_iterable(map(_repeated.__getitem__, map(bytes, split_list(recorded)))))
    except json_text.NOT_JSON:
        return []


def enveloped_messages(value: Any) -> list[Message]:
    """Empty unless the value is a message, a list of them, or a request or response that holds them."""
    for _ in _ENVELOPES:
        if isinstance(value, list):
            # LangChain keeps a call's messages, and its generations, in a batch of one.
            if len(value) == 1 and (batch := mappings(value[0])):
                value = batch
            messages = []
            for item in value:
                messages += _message(item)
            return messages
        if not isinstance(value, dict):
            break
        if found := _message(value):
            return found
        value = first(value, _ENVELOPE_KEYS)
    return []


def message_from(role: str, body: Any, calls: Any = None, call_id: str = "") -> list[Message]:
    """Builds a message, preceded by one for each tool result in it. Empty if its content was withheld."""
    requests = list(map(_request, mappings(calls))) if calls else []
    if not is_blocks(body):
        plain = text(body)
        return [Message(role, plain or "", requests, call_id)] if plain is not None or requests else []
    texts, results = [], []
    for block in body:
        said = None
        if isinstance(block, str):
            said = text(block)
        elif (kind := block.get("type")) == "text":
            said = text(first(block, ("text", "content")))
        elif call := block if kind in _CALL_TYPES else mapping(first(block, _CALL_KEYS)):
            requests.append(_request(call))
        elif result := block if kind in _RESULT_TYPES else mapping(first(block, _RESULT_KEYS)):
            results.append(_result(result))
        elif marker := marker_for(block):
            source = mapping(block.get("source"))
            said = text(source.get("data") if source.get("type") == "text" else block.get("transcript")) or marker
        elif kind not in ("reasoning", "thinking") and not block.get("thought"):
            said = text(first(block, ("text", "content", "json")))
        if said:
            texts.append(said)
    if len(requests) > 1:
        requests = list({request.call_id or index: request for index, request in enumerate(requests)}.values())
    message = Message(role, "\n".join(texts), requests, call_id)
    return [*results, message] if message.text or requests or not results else results


def is_blocks(value: Any) -> bool:
    if not isinstance(value, list):
        return False
    for block in value:
        if isinstance(block, dict):
            if "type" not in block and _BLOCK_KEYS.isdisjoint(block):
                return False
        elif not isinstance(block, str):
            return False
    return True


def _may_be_wrapped(result: str) -> bool:
    """A quick test that avoids parsing a tool's own JSON. Every wrapper and block has one of these keys."""
    return result.lstrip()[:1] in ("{", "[") and _WRAPPER_KEY.search(result) is not None


def tool_result(value: Any) -> str | None:
    """A tool's result, out of the text blocks or the message that it may be wrapped in."""
    if type(value) is str and not _may_be_wrapped(value):
        return text(value)
    body = parsed(value)
    if isinstance(body, dict):
        if body.get("type") == "tool" and "data" in body:
            value = mapping(body["data"]).get("content")
        elif "tool_call_id" in body and "content" in body:
            value = body["content"]
        elif body.get("type") == "constructor" and "content" in mapping(body.get("kwargs")):
            value = mapping(body["kwargs"])["content"]
        elif body.keys() == {"id", "name", "response"}:
            value = body["response"]
        elif body.keys() == {"type", "value"} and body["type"] in ("text", "json", "error-text", "error-json"):
            value = body["value"]
        elif "content" in body and body.keys() <= {"content", "isError", "structuredContent", "meta", "_meta"}:
            value = body["content"] if _is_text_blocks(body["content"]) else value
        body = parsed(value)
    if _is_text_blocks(body):
        return "\n".join(marker_for(block) or text(first(block, ("text", "json"))) or "" for block in body)
    return text(value)


def gemini_result(returned: str) -> str:
    """Gemini takes only objects, so anything else is sent under the key "result"."""
    fields = mapping(returned)
    return (text(fields["result"]) or "") if fields.keys() == {"result"} else returned


def flattened_messages(attributes: Attributes, prefix: str, role: str) -> list[Message]:
    """Reads messages spread over keys such as `<prefix>0.message.role`. A huge index allocates nothing."""
    fields: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if (rest := key.removeprefix(prefix)) != key:
            index, _, name = rest.partition(".")
            if index.isdecimal() and len(index) < 10:
                fields.setdefault(int(index), {})[name.removeprefix("message.")] = value
    return [message for one in _in_order(fields) for message in _unflattened(one, role)]


def last_text(messages: list[Message], role: str) -> str | None:
    for message in reversed(messages):
        if message.role == role:
            return message.text
    return None


def _unflattened(fields: dict[str, Any], role: str) -> list[Message]:
    parts: dict[str, dict[int, dict[str, Any]]] = {"contents": {}, "tool_calls": {}}
    for name, value in fields.items():
        if "." in name and (match := _FLAT_PART.fullmatch(name)):
            parts[match[1]].setdefault(int(match[2]), {})[match[3]] = value
    blocks, calls = _in_order(parts["contents"]), _in_order(parts["tool_calls"])
    body = fields.get("content")
    if body is None:
        body = [
            {"type": "text", **block} for block in blocks if text(block.get("text")) is not None or marker_for(block)
        ] or None
    elif isinstance(body, str) and body.startswith("[{") and _is_text_blocks(listed := parsed(body)):
        body = listed
    role = ROLES.get(label(fields, ("role",)).lower(), role)
    return message_from(role, body, calls, label(fields, ("tool_call_id",)))


def _in_order(indexed: dict[int, dict[str, Any]]) -> list[dict[str, Any]]:
    return [indexed[index] for index in sorted(indexed)] if indexed else []


def _message(item: Any) -> list[Message]:
    if not isinstance(item, dict):
        # LangChain also takes a message as a pair of role and text.
        is_pair = isinstance(item, list) and len(item) == 2 and item[0] in _PAIRED_ROLES
        return message_from(ROLES[item[0]], item[1]) if is_pair else []
    kind = item.get("type")
    if kind == "function_call" or kind in HOSTED_CALLS:
        return [Message("assistant", "", [_request(item)])]
    if kind == "function_call_output":
        return [_result(item)]
    for _ in _ENVELOPES:
        if "role" in item or not isinstance(inner := first(item, ("data", "kwargs", "message")), dict):
            break
        item, kind = inner, inner.get("type", kind)
    role = ROLES.get(str(item.get("role") or kind).lower())
    if role is None:
        return []
    for key in _BODY_KEYS:
        if key in item:
            return message_from(role, item[key], item.get("tool_calls"), label(item, ("tool_call_id",)))
    return message_from(role, None, item.get("tool_calls"))


def _is_text_blocks(value: Any) -> bool:
    """Stricter than `is_blocks`, for a value that may as well be a tool's own list."""
    return isinstance(value, list) and bool(value) and all(isinstance(b, dict) and _is_content(b) for b in value)


def _is_content(block: dict[str, Any]) -> bool:
    if "text" in block or "json" in block:
        known = block.keys() <= {"type", "text", "json", "annotations", "meta", "_meta", "cache_control"}
        return known and block.get("type", "text") in _TEXT_TYPES
    is_lone = "type" in block or len(block) == 1
    return is_lone and not block.keys().isdisjoint(_PAYLOAD_KEYS) and bool(marker_for(block))


def _request(call: dict[str, Any]) -> ToolRequest:
    function = mapping(call.get("function")) or call
    arguments = text(first(function, ("arguments", "args", "input"))) or ""
    name, kind = label(function, ("name", "toolName")), call.get("type")
    hosted = kind in _HOSTED_TYPES or name in HOSTED_CALLS or bool(call.get("providerExecuted") or call.get("builtin"))
    return ToolRequest(name or (str(kind) if hosted else ""), arguments, label(call, _CALL_ID_KEYS), hosted)


def _result(block: dict[str, Any]) -> Message:
    result = tool_result(first(block, ("response", "result", "output", "content", "server_tool_call_response")))
    return Message("tool", result or "", call_id=label(block, _CALL_ID_KEYS))
