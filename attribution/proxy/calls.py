"""One call through the proxy, as plain data: the request, each attempt, the remedies and the answer."""

import time
from dataclasses import dataclass, field
from enum import StrEnum

from multidict import CIMultiDict

from attribution.analysis.contracts import history
from attribution.analysis.contracts.checker import Checker
from attribution.analysis.contracts.contract import Contract
from attribution.analysis.contracts.work import ToolCall
from attribution.analysis.findings import Clause, ClauseState
from attribution.proxy.tool_history import Ledger
from attribution.proxy.trace_context import TraceContext, new_span_id


class Result(StrEnum):
    """What the caller got. It is sent in the `Backtrail-Result` header."""

    PASSED = "passed"
    RETRIED = "retried"
    FALLBACK = "fallback"
    STALE = "stale"
    DISCARDED = "discarded"
    ESCALATED = "escalated"
    DENIED = "denied"
    REFUSED = "refused"
    OBSERVED = "observed"


@dataclass(slots=True)
class Request:
    method: str
    target: str  # The path and query, as they were sent.
    headers: CIMultiDict[str]  # Those that may be passed on.
    body: bytes | None = None  # None when it was too large to keep.
    address: str = ""


@dataclass(slots=True)
class Reply:
    status: int
    headers: CIMultiDict[str] = field(default_factory=CIMultiDict)
    body: bytes | None = None  # None unless all of it was kept.
    error: str = ""  # Why no usable reply came. `status` is then what the caller gets.

    @property
    def failure(self) -> str:
        return self.error or ("" if 200 <= self.status < 300 else f"answered with status {self.status}")

    @property
    def is_denial(self) -> bool:
        """A denial concerns the caller's credentials, so it is no breach, and no remedy may get around it."""
        return self.status in (401, 403)


@dataclass(slots=True, eq=False)
class Attempt:
    worker: str
    remedies_before: int = 0  # How many of the call's remedies had begun before this attempt.
    span_id: str = field(default_factory=new_span_id)
    start_ns: int = field(default_factory=time.time_ns)
    seconds: float = 0
    reply: Reply | None = None  # None when the worker was not called.
    tool_calls: list[ToolCall] = field(default_factory=list)
    # Tools with a call that may be this attempt's, or that had not ended.
    doubted_tools: list[str] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)
    # For conduct clauses: the first three fields are their input, and `conduct` holds those broken or unchecked.
    conversation: str = ""
    ledger: Ledger = field(default_factory=Ledger)
    users_request: Request | None = None  # None where an agent may have sent it, and not a user.
    conduct: list[Clause] = field(default_factory=list)

    @property
    def user_message(self) -> str | None:
        return text_of(self.users_request.body) if self.users_request else None

    def having(self, state: ClauseState) -> list[Clause]:
        return [clause for clause in self.clauses if clause.state is state]

    @property
    def broken(self) -> list[Clause]:
        return self.having(ClauseState.BROKEN)


@dataclass(slots=True)
class Measure:
    """A remedy that calls no worker."""

    action: str
    span_id: str = field(default_factory=new_span_id)
    start_ns: int = field(default_factory=time.time_ns)
    end_ns: int = 0
    detail: str = ""
    failed: bool = False


@dataclass(slots=True, eq=False)
class Call:
    request: Request
    trace: TraceContext
    checker: Checker
    message_id: str = ""
    span_id: str = field(default_factory=new_span_id)
    start_ns: int = field(default_factory=time.time_ns)
    began: float = field(default_factory=time.perf_counter)
    seconds: float = 0  # Until the caller's answer was ready.
    attempts: list[Attempt] = field(default_factory=list)
    remedies: list[str] = field(default_factory=list)  # The actions that ran, in order.
    measures: list[Measure] = field(default_factory=list)
    settled_by: str = ""  # The span id of the attempt or remedy that settled the call.
    result: Result = Result.PASSED
    answer: Reply | None = None
    is_duplicate: bool = False
    conversation: str = ""  # As the caller named it.
    ledger: Ledger = field(default_factory=Ledger)

    def begin(self, worker: str) -> Attempt:
        attempt = Attempt(worker, len(self.remedies), conversation=self.conversation, ledger=self.ledger)
        attempt.users_request = None if self.trace.parent_id else self.request
        self.attempts.append(attempt)
        return attempt

    def finish(self, result: Result, answer: Reply) -> Reply:
        self.result, self.answer, self.seconds = result, answer, time.perf_counter() - self.began
        return answer

    @property
    def overhead_ms(self) -> float:
        """All the time that the caller waited for something other than a worker."""
        return max(self.seconds - sum(attempt.seconds for attempt in self.attempts), 0) * 1000


@dataclass(slots=True)
class ToolUse:
    """A worker's call to a tool that the proxy serves."""

    call: history.Call
    trace: TraceContext
    contract: Contract
    worker: str
    span_id: str = field(default_factory=new_span_id)
    start_ns: int = field(default_factory=time.time_ns)
    end_ns: int = 0
    reply: Reply | None = None  # None when the worker gave up waiting.
    broken: list[Clause] = field(default_factory=list)
    refused: bool = False

    @property
    def is_recorded(self) -> bool:
        return bool(self.trace.parent_id) and self.trace.sampled


def text_of(body: bytes | None) -> str | None:
    return None if body is None else body.decode("utf-8-sig", errors="replace")
