"""Converts a conversation to spans, with one trace for each user message."""

from collections import defaultdict, deque
from itertools import pairwise
from typing import Any

from ingest.decoded import Decoded
from ingest.history.chat_logs import ChatLog
from ingest.history.fields import Fields, finished, first, label, listed, mapping, present
from ingest.history.messages import CALL, RESULT, Message
from ingest.history.names import CONTINUES_KEY, UNTIMED_KEY
from ingest.json_text import text_or_json
from ingest.records import OUTCOME_EVENT, STATUS_ERROR, Attributes, Event, Records, Span
from ingest.values import content_id

SCOPE = "backtrail.chat_log"
MAX_MESSAGES = 50_000
_TICK_NS = 1000
_LONGEST_REPEATED_METADATA = 2000
# Each run repeats the instructions and tool definitions, unless that would take this many times the log's own size.
_MOST_REPEATED = 32


def chat_records(log: ChatLog) -> Decoded:
    """Ids and times come from the content alone, so a second import adds nothing."""
    if sum(len(message.parts) or 1 for message in log.messages) > MAX_MESSAGES:
        return Decoded(rejected=1, reasons=[f"A conversation may have up to {MAX_MESSAGES:,} messages and tool calls"])
    script = _SpanBuilder(log)
    for message, time_ns in zip(log.messages, script.times, strict=True):
        script.add(message, time_ns)
        script.judge(message.verdict if log.judged_by_line else "")
    script.end_run()
    spans = list(map(finished, script.spans))
    size = sum(len(value) for span in spans for value in span.attributes.values() if isinstance(value, str))
    warnings = [message.unread_date for message in log.messages if message.unread_date][:1]
    return Decoded(Records(spans, script.outcomes()), reasons=warnings, unpacked_bytes=size)


class _SpanBuilder:
    def __init__(self, log: ChatLog) -> None:
        self._log, about = log, log.about
        self._history = _identity(log)
        self.times, timed = _times(log.messages, self._history)
        # A bare number could also name a conversation in another file.
        name = log.name if not log.name.isdecimal() else f"{log.name}-{self._history[:8]}"
        self._shared = {"gen_ai.conversation.id": log.conversation_id or name or f"chat-{self._history[:12]}"}
        self._resource = present(
            {
                "service.name": "chat log",
                "deployment.environment.name": label(about, "environment"),
                UNTIMED_KEY: None if timed else True,
            }
        )
        self._agent = log.agent or "assistant"
        self._metadata = text_or_json(mapping(about.get("metadata")) or None)
        self._has_user = any(message.role == "user" for message in log.messages)
        self.spans: list[Span] = []
        self._root: Span | None = None
        self._turn: Span | None = None
        self._now_ns = self._before_ns = 0
        self._unread: list[Fields] = []  # The messages since the last model call.
        self._last_call = self._request = ""
        self._waiting: dict[str, deque[Span]] = defaultdict(deque)  # Tool calls with no result yet, by their id.
        self._instructions: list[Fields] = []
        self._tool_attributes = present(
            {"gen_ai.tool.definitions": text_or_json(listed(first(about, "tools", "functions")) or None)}
        )
        self._owed = 0  # Instructions are repeated once the log since has paid this off.
        self._verdicts: dict[str, str] = {}  # By trace id. One that came before any run is under "".

    def add(self, message: Message, time_ns: int) -> None:
        self._history = message.after(self._history)
        self._before_ns, self._now_ns = self._now_ns or time_ns, time_ns
        if message.role == "system" and not self._last_call:
            self._instructions += message.parts
            return
        if message.role == "system" and message.parts == self._instructions:
            return
        self._owed -= _MOST_REPEATED * message.size
        is_greeting = self._root is None and self._has_user and not message.of_type(CALL)
        if message.role == "assistant" and not is_greeting:
            self._reply(message)
            return
        if message.role == "user":
            self._begin_run(message)
        elif message.of_type(RESULT):
            self._result(message)
        self._unread.append(message.document)

    def judge(self, verdict: str) -> None:
        if verdict:
            self._verdicts[self._root.trace_id if self._root else ""] = verdict

    def outcomes(self) -> list[Event]:
        """Feedback on the whole conversation goes to its last run."""
        whole = self._verdicts.get("", "") if self._log.judged_by_line else self._log.verdict
        events = []
        for root in (span for span in self.spans if not span.parent_span_id):
            if verdict := self._verdicts.get(root.trace_id, whole if root is self._root else ""):
                fields = {"verdict": verdict, "source": "chat log"}
                events.append(
                    Event(root.trace_id, root.span_id, content_id(fields), OUTCOME_EVENT, root.end_ns, fields)
                )
        return events

    def end_run(self) -> None:
        """An unanswered message, such as a final "thanks", becomes the user's own turn, so no agent is blamed."""
        if (root := self._root) and self._turn is None:
            described = {"gen_ai.agent.name": "user", "agent.role": "human", "output.value": self._request}
            self._span("invoke_agent", "user", root, described, root.start_ns).end_ns = root.end_ns

    def _begin_run(self, request: Message | None) -> Span:
        self.end_run()
        self._request = request.text if request else ""
        about = self._log.about
        described = {
            "gen_ai.workflow.name": self._agent,
            "gen_ai.input.messages": text_or_json(request and [request.document]),
            "user.id": label(about, "user_id", "userId", "user"),
            "metadata": self._metadata,
        }
        if len(self._metadata or "") > _LONGEST_REPEATED_METADATA:
            self._metadata = None
        self._root = self._span("invoke_workflow", self._agent, None, described, self._now_ns)
        self._turn = None
        return self._root

    def _reply(self, message: Message) -> None:
        root, agent = self._root or self._begin_run(None), message.name or self._agent
        start_ns, repeated = max(self._before_ns, root.start_ns) + 2, {}
        if self._turn is None or self._turn.attributes["gen_ai.agent.name"] != agent:
            asked = None if self._turn else root.attributes.get("gen_ai.input.messages")
            described = {"gen_ai.agent.name": agent, "gen_ai.input.messages": asked}
            self._turn = self._span("invoke_agent", agent, root, described, start_ns - 1)
            repeated = self._repeated()
            self._turn.attributes["gen_ai.tool.definitions"] = repeated.pop("gen_ai.tool.definitions", None)
        said = text_or_json([message.document])
        described = {"gen_ai.input.messages": text_or_json(self._unread), "gen_ai.output.messages": said}
        described |= message.call | repeated | {CONTINUES_KEY: self._last_call}
        call = self._span("chat", message.call.get("gen_ai.request.model", ""), self._turn, described, start_ns)
        self._last_call, self._unread = call.span_id, []
        self._end(call)
        self._turn.attributes["gen_ai.output.messages"] = None if message.of_type(CALL) else said
        for number, asked_for in enumerate(message.of_type(CALL), 1):
            described = {
                "gen_ai.tool.name": asked_for["name"],
                "gen_ai.tool.call.id": asked_for["id"],
                "gen_ai.tool.call.arguments": asked_for["arguments"],
            }
            tool = self._span("execute_tool", asked_for["name"], self._turn, described, self._now_ns + number, number)
            self._waiting[asked_for["id"]].append(tool)

    def _repeated(self) -> Attributes:
        if self._owed > 0:
            return {}
        repeated = self._tool_attributes | present(
            {"gen_ai.system_instructions": text_or_json(self._instructions or None)}
        )
        self._owed = sum(map(len, repeated.values()))
        return repeated

    def _result(self, message: Message) -> None:
        """An unmatched result still appears in the next model call's input."""
        [result] = message.parts
        waiting = self._waiting.get(result["id"]) or self._waiting.get("")
        if not waiting and not result["id"]:
            waiting = next(iter(self._waiting.values()), None)
        if not waiting:
            return
        tool = waiting.popleft()
        if not waiting:
            del self._waiting[tool.attributes.get("gen_ai.tool.call.id", "")]
        tool.attributes["gen_ai.tool.call.result"] = result["response"]
        if result.get("is_error"):
            tool.status = STATUS_ERROR
        self._end(tool)

    def _span(
        self, operation: str, name: str, parent: Span | None, known: dict[str, Any], start_ns: int, number: int = 0
    ) -> Span:
        span = Span(
            parent.trace_id if parent else self._history,
            content_id(self._history, operation, name, number)[:16],
            parent.span_id if parent else "",
            f"{operation} {name}".strip(),
            start_ns,
            max(start_ns, self._now_ns),
            {"gen_ai.operation.name": operation} | self._shared | present(known),
            resource=self._resource,
            scope=SCOPE,
        )
        self.spans.append(span)
        return span

    def _end(self, span: Span) -> None:
        for ending in (span, self._turn, self._root):
            if ending:
                ending.end_ns = max(ending.start_ns, self._now_ns)


def _identity(log: ChatLog) -> str:
    """If the log has an id or times, this hash survives the conversation growing."""
    if log.conversation_id:
        return content_id("chat", log.conversation_id)
    dated = next(
        (number for number, said in enumerate(log.messages, 1) if said.time_ns and said.role != "system"), None
    )
    return content_id("chat", log.name, [(said.role, said.parts, said.time_ns) for said in log.messages[:dated]])


def _times(messages: list[Message], identity: str) -> tuple[list[int], bool]:
    """When each message was written, and whether the log says so for all. If not, the times only keep the order."""
    given = [message.time_ns for message in messages if message.role != "system"]
    timed = all(given) and len(set(given)) > 1 and all(earlier <= later for earlier, later in pairwise(given))
    times = [message.time_ns for message in messages]
    for index in reversed(range(len(times) - 1)):
        times[index] = times[index] or times[index + 1]
    # An undated log gets a time of its own in January 1970, so its runs are listed at their arrival.
    now_ns = 0 if any(times) else int(identity[:5], 16) * 10**9
    for index, message in enumerate(messages):
        times[index] = max(times[index], now_ns + _TICK_NS)
        now_ns = times[index] + len(message.parts)  # Each call that it asks for starts a nanosecond after the last.
    return times, timed
