"""Finds the conversations in a chat log, which has a line for each conversation, model call or message."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import accumulate, groupby, pairwise
from typing import Any

from msgspec import Struct

from ingest.decoded import UndecodableError
from ingest.history.fields import Fields, first, label, listed, mapping, mappings, parsed, present
from ingest.history.messages import (
    Message,
    append_messages,
    call_attributes,
    content_parts,
    is_message,
    message_time,
    read_message,
    unread_date,
)
from ingest.history.scores import BAD_WORDS, GOOD_WORDS
from ingest.values import content_id, quoted

_LIST_KEYS = ("messages", "conversation", "conversations", "chat_history", "history", "transcript", "input")
_REQUEST_KEYS = ("request", "request_body", "body", "params", "kwargs")
_CONVERSATION_KEYS = (
    *("conversation_id", "conversationId", "session_id", "sessionId"),
    *("thread_id", "threadId", "chat_id", "chatId"),
)
_NAME_KEYS = ("id", "custom_id", "case", "uuid", "name", "title")
_VERDICT_KEYS = ("outcome", "verdict", "feedback", "rating")
_MESSAGE_ID_KEYS = ("id", "uuid", "message_id", "messageId")
# What any line may say of its whole conversation.
_SHARED_KEYS = ("user_id", "userId", "user", "environment", "metadata")
_HELD_KEYS = (*_CONVERSATION_KEYS, *_VERDICT_KEYS, *_SHARED_KEYS, "agent", "agent_name", "tools", "functions")
_OPENING_ROLES = {"system": 0, "user": 1}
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
    judged_by_line: bool = False  # Its lines differ in their feedback, so each is about its own run.

    @property
    def conversation_id(self) -> str:
        return label(self.about, *_CONVERSATION_KEYS)

    @property
    def name(self) -> str:
        """What the log calls the conversation. Unlike an id, another log may use it too."""
        return label(self.about, *_NAME_KEYS) if self.holds is Holds.CONVERSATION else ""

    @property
    def agent(self) -> str:
        return label(self.about, "agent", "agent_name")

    @property
    def verdict(self) -> str:
        words = (label(self.about, key).strip().lower() for key in _VERDICT_KEYS)
        return next(("bad" if word in BAD_WORDS else "good" for word in words if word in BAD_WORDS | GOOD_WORDS), "")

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
        dated.unread_date = "" if dated.time_ns else dated.unread_date or unread_date(about)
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
        self._unplaced: dict[str, list[ChatLog]] = {}  # Lines of one message, until their order is known.
        self._seen: set[str] = set()

    def __iter__(self) -> Iterator[ChatLog]:
        for key in list(self._unplaced):
            self._place_messages(key)
        return iter(self._logs)

    def add(self, line: ChatLog) -> None:
        if not line.messages:
            return
        line.messages[-1].verdict = line.verdict
        if line.holds is not Holds.MESSAGE:
            self._place_messages(line.conversation_id)
            self._add_history(line)
        elif not self._is_copy(line):
            line.about = {key: line.about[key] for key in _HELD_KEYS if key in line.about}
            self._unplaced.setdefault(line.conversation_id, []).append(line)
            self.size += sum(message.size + _HELD_BYTES for message in line.messages) + len(str(line.about))

    def _is_copy(self, line: ChatLog) -> bool:
        """Only an id or a time tells a second copy from the same words said again."""
        if not (line.conversation_id and label(line.about, *_MESSAGE_ID_KEYS)) and not _is_finely_timed(line):
            return False
        mark = content_id(line.about, [message.document for message in line.messages])
        is_copy = mark in self._seen
        self._seen.add(mark)
        return is_copy

    def _place_messages(self, key: str) -> None:
        for line in _oldest_first(self._unplaced.pop(key, [])):
            self._add_message(line)

    def _add_message(self, line: ChatLog) -> None:
        log = self._latest.get(key := line.conversation_id)
        # With no id, only a new system prompt shows where the next conversation begins.
        if log is None or (not key and line.messages[0].role == "system" and log.messages[-1].role != "system"):
            log = self._open(line)
        _note_line(log, line)
        append_messages(log.messages, line.messages)

    def _add_history(self, line: ChatLog) -> None:
        """A call's line repeats the conversation so far. Only what it adds is kept."""
        key, messages = line.conversation_id, line.messages
        histories = list(accumulate(messages, lambda history, message: message.after(history), initial=key))[1:]
        known = next((n for n in range(len(messages), 0, -1) if histories[n - 1] in self._replies), 0)
        log, index = self._replies[histories[known - 1]] if known else (None, 0)
        if log and known == len(messages):
            _note_line(log, line)
            verdict = line.verdict or log.messages[index].verdict
            if line.holds is Holds.CALL:
                log.messages[index] = messages[-1]  # A reply's own line has more detail than a later repeat.
            log.messages[index].verdict = verdict
            return
        replied = index + 1 if known else 0
        if log is None or index < len(log.messages) - 1:
            if not key or (log := self._latest.get(key)) is None:
                log, known = self._open(line), 0
            elif line.holds is Holds.CALL:
                # The application cut or rewrote the history, so keep only what follows its last earlier reply.
                known = max((n for n, said in enumerate(messages[:-1], 1) if said.role == "assistant"), default=0)
        if key and (repeated := _repeated(messages[known:], log.messages[replied:])):
            known += repeated
            last = log.messages[replied + repeated - 1]
            last.verdict = messages[known - 1].verdict or last.verdict
        _note_line(log, line)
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


def _oldest_first(lines: list[ChatLog]) -> list[ChatLog]:
    times = [time_ns for line in lines if (time_ns := line.messages[0].time_ns)]
    if len(set(times)) < 2 or any(above < below for above, below in pairwise(times)):
        return lines
    ties = [list(tied) for _, tied in groupby(lines, lambda line: line.messages[0].time_ns)][::-1]
    # Lines that share a time may be in either order. Their roles tell which, since a question precedes its answer.
    ends = ([_OPENING_ROLES.get(line.messages[0].role, 2) for line in (tied[0], tied[-1])] for tied in ties)
    in_order = next((top < bottom for top, bottom in ends if top != bottom), False)
    return [line for tied in ties for line in (tied if in_order else reversed(tied))]


def _is_finely_timed(line: ChatLog) -> bool:
    """A time in whole minutes or days may be shared by two messages."""
    return bool(line.messages[-1].time_ns % (60 * 10**9))


def _note_line(log: ChatLog, line: ChatLog) -> None:
    """Keeps what a line says beside its messages, where that is not what the conversation's first line said."""
    log.judged_by_line |= line.verdict != log.verdict
    if added := present({key: line.about.get(key) for key in _SHARED_KEYS if not first(log.about, key)}):
        log.about = log.about | added
    if line.agent != log.agent:
        for message in line.messages:
            if message.role == "assistant":
                message.name = message.name or line.agent


def _repeated(added: list[Message], held: list[Message]) -> int:
    """How many messages after the last shared reply are held already, as in a log saved before the next reply."""
    same = all(new.role != "assistant" and new.document == old.document for new, old in zip(added, held, strict=False))
    return min(len(added), len(held)) if same else 0
