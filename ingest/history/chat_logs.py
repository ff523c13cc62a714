"""Finds the conversations in a chat log, which has a line for each conversation, model call or message."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import accumulate
from typing import Any

from msgspec import Struct

from ingest.decoded import UndecodableError
from ingest.history.fields import Fields, first, label, listed, mapping, mappings, parsed
from ingest.history.messages import (
    Message,
    append_messages,
    call_attributes,
    content_parts,
    is_message,
    message_time,
    read_message,
)
from ingest.values import quoted

_LIST_KEYS = ("messages", "conversation", "conversations", "chat_history", "history", "transcript", "input")
_REQUEST_KEYS = ("request", "request_body", "body", "params", "kwargs")
_CONVERSATION_KEYS = (
    *("conversation_id", "conversationId", "session_id", "sessionId"),
    *("thread_id", "threadId", "chat_id", "chatId"),
)
_NAME_KEYS = ("id", "custom_id", "case", "uuid", "name", "title")
# What coding agents write into their transcripts between the messages.
_BOOKKEEPING = ("summary", "file-history-snapshot", "session_meta", "turn_context", "event_msg", "compacted", "result")
# The memory that a message takes beyond its text.
_HELD_BYTES = 500


class Holds(Enum):
    CONVERSATION = auto()
    CALL = auto()
    MESSAGE = auto()


class ChatLog(Struct):
    holds: Holds
    messages: list[Message]
    about: Fields  # The fields beside the messages.

    @property
    def conversation_id(self) -> str:
        return label(self.about, *_CONVERSATION_KEYS)

    @property
    def name(self) -> str:
        """What the log calls the conversation. Unlike an id, another log may use it too."""
        return label(self.about, *_NAME_KEYS) if self.holds is Holds.CONVERSATION else ""

    @property
    def is_whole(self) -> bool:
        return self.holds is Holds.CONVERSATION and not self.conversation_id


def read_chat(document: Fields) -> ChatLog | None:
    """None if the document holds no messages."""
    request = mapping(first(document, *_REQUEST_KEYS)) or mapping(document.get("input"))
    about = {**mapping(request.get("metadata")), **mapping(document.get("metadata")), **document, **request}
    reply = _reply(about)
    for key in _LIST_KEYS:
        items = listed(about.get(key))
        if key == "input" and reply and request and isinstance(about.get(key), str):
            items = items or [{"role": "user", "content": about[key]}]
        if any(map(holds_message, items)):
            return _with_history(items, reply, about)
    if found := _enveloped(document):
        return ChatLog(Holds.MESSAGE, found, _beside(about))
    if "choices" in document and reply:
        return ChatLog(Holds.MESSAGE, reply, _beside(about))
    if "type" in document and (label(document, "type") in _BOOKKEEPING or label(document, *_CONVERSATION_KEYS)):
        return ChatLog(Holds.MESSAGE, [], {})
    return None


def holds_message(item: Any) -> bool:
    return isinstance(item, dict) and is_message(_inner(item) or item)


def read_messages(items: list[Any]) -> list[Message]:
    messages: list[Message] = []
    began, ended = (message_time(mapping(item)) for item in (items[0], items[-1]))
    # APIs list messages newest first.
    for number, item in list(enumerate(items, 1))[:: -1 if began > ended > 0 else 1]:
        # Refuse rather than skip a message, or the values that it gave would look invented.
        if not isinstance(item, dict) or not (found := _enveloped(item)):
            if isinstance(item, dict) and label(item, "role") == "assistant":
                continue
            raise UndecodableError(f"Message {number} needs a role and content: {quoted(item)}")
        append_messages(messages, found)
    return messages


def _inner(item: Fields) -> Fields | None:
    inner = first(item, "message", "payload", "data")
    return inner if "role" not in item and isinstance(inner, dict) and is_message(inner) else None


def _enveloped(item: Fields) -> list[Message]:
    if inner := _inner(item):
        return read_message(inner, item)
    return read_message(item) if is_message(item) else []


def _with_history(items: list[Any], reply: list[Message], about: Fields) -> ChatLog:
    messages = read_messages(items)
    if instructions := content_parts(first(about, "system", "instructions", "system_prompt")):
        messages.insert(0, Message("system", instructions))
    messages += reply
    if messages:
        dated = messages[-1] if reply else messages[0]
        dated.time_ns = dated.time_ns or message_time(about)
    for message in messages:
        if message.role == "assistant" and (model := label(about, "model")):
            message.call = {"gen_ai.request.model": model} | message.call
    return ChatLog(Holds.CALL if reply else Holds.CONVERSATION, messages, _beside(about))


def _beside(about: Fields) -> Fields:
    return {key: value for key, value in about.items() if key not in (*_LIST_KEYS, *_REQUEST_KEYS, "response")}


def _reply(about: Fields) -> list[Message]:
    written = first(about, "response", "response_body", "completion", "output", "result")
    response = mapping(written) or about
    response = mapping(response.get("body")) or response
    if choices := mappings(response.get("choices")):
        return read_message({"role": "assistant", **mapping(choices[0].get("message"))}, response | choices[0])
    if response is not about and holds_message(response):
        return _enveloped(response)
    if (items := listed(response.get("output"))) and all(map(holds_message, items)):
        reply = read_messages(items)
    elif isinstance(parsed(written), str) and "result" not in about:
        reply = [Message("assistant", content_parts(written))]
    else:
        return []
    for last in reply[-1:]:
        last.call, last.time_ns = call_attributes(response), last.time_ns or message_time(response)
    return reply


class Conversations:
    """Puts together the lines of one file that belong to one conversation."""

    def __init__(self) -> None:
        self.size = 0  # The approximate size of the messages held.
        self._logs: list[ChatLog] = []
        self._latest: dict[str, ChatLog] = {}  # By conversation id.
        self._replies: dict[str, tuple[ChatLog, int]] = {}  # Where each history that ends in a reply was seen.

    def __iter__(self) -> Iterator[ChatLog]:
        return iter(self._logs)

    def add(self, line: ChatLog) -> None:
        if not line.messages:
            return
        if line.holds is Holds.MESSAGE:
            self._add_message(line)
        else:
            self._add_history(line)

    def _add_message(self, line: ChatLog) -> None:
        log = self._latest.get(key := line.conversation_id)
        # With no id, only a new system prompt shows where the next conversation begins.
        if log is None or (not key and line.messages[0].role == "system" and log.messages[-1].role != "system"):
            log = self._open(line)
        append_messages(log.messages, line.messages)
        self.size += sum(message.size + _HELD_BYTES for message in line.messages)

    def _add_history(self, line: ChatLog) -> None:
        """A call's line repeats the conversation so far. Only what it adds is kept."""
        key, messages = line.conversation_id, line.messages
        histories = list(accumulate(messages, lambda history, message: message.after(history), initial=key))[1:]
        known = next((n for n in range(len(messages), 0, -1) if histories[n - 1] in self._replies), 0)
        log, index = self._replies[histories[known - 1]] if known else (None, 0)
        if log and known == len(messages):
            if line.holds is Holds.CALL:
                log.messages[index] = messages[-1]  # A reply's own line has more detail than a later repeat.
            return
        if log is None or index < len(log.messages) - 1:
            if not key or (log := self._latest.get(key)) is None:
                log, known = self._open(line), 0
            elif line.holds is Holds.CALL:
                # The application cut or rewrote the history, so keep only what follows its last earlier reply.
                known = max((n for n, said in enumerate(messages[:-1], 1) if said.role == "assistant"), default=0)
        for message, history in zip(messages[known:], histories[known:], strict=True):
            if message.role == "assistant":
                self._replies[history] = log, len(log.messages)
            log.messages.append(message)
            self.size += message.size + _HELD_BYTES

    def _open(self, line: ChatLog) -> ChatLog:
        self._latest[line.conversation_id] = log = ChatLog(line.holds, [], line.about)
        self._logs.append(log)
        self.size += len(str(line.about))
        return log
