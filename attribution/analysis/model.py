"""The run model that every framework's traces are read into. Nothing downstream of it knows a framework."""

from collections.abc import Callable, Set
from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from ingest.records import Event, Span

_input_tokens, _output_tokens = attrgetter("input_tokens"), attrgetter("output_tokens")


class Role(StrEnum):
    PLANNER = "planner"
    WORKER = "worker"
    EVALUATOR = "evaluator"
    HUMAN = "human"


class StepKind(StrEnum):
    LLM = "llm"
    TOOL = "tool"
    # A call that hands work to another agent. What it returns is that agent's word, not a tool's.
    DISPATCH = "dispatch"


# Use these names: an Enum's member costs more than a function call to look up in Python 3.11.
LLM_STEP, TOOL_STEP, DISPATCH_STEP = StepKind.LLM, StepKind.TOOL, StepKind.DISPATCH


class ToolRequest(Struct, frozen=True):
    """A call that a model asked for."""

    name: str
    arguments: str
    call_id: str = ""
    hosted: bool = False  # The provider ran it, inside the model call.


class Message(Struct, frozen=True):
    """The prompts that repeat one share it."""

    role: str  # system, user, assistant or tool
    text: str
    requests: list[ToolRequest] = []
    call_id: str = ""  # On a tool's message: the request that it answers.


class ToolDefinition(Struct, frozen=True):
    """A tool as it was offered to a model. The calls that repeat one share it."""

    name: str
    description: str = ""
    parameters: str = ""  # Its JSON Schema.
    changes_state: bool | None = None  # As its annotations declare.


class TokenShares(NamedTuple):
    """The parts of a call's input and output tokens that have prices of their own."""

    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0


NO_SHARES = TokenShares()


class StopKind(StrEnum):
    WAITING = "waiting"  # For a person's approval or input, or for a result from outside.
    CANCELLED = "cancelled"
    GUARDRAIL = "guardrail"


class Stop(Struct, frozen=True):
    """Why work ended early though nothing failed."""

    kind: StopKind
    span_id: str
    name: str = ""  # The guardrail, or the tool that waits. Empty where the trace names none.


@dataclass(slots=True, eq=False)
class Step:
    """One model or tool call. Content is free of its framework's envelope, and None when it was not recorded."""

    kind: StepKind
    span: Span
    name: str  # The tool, or the model that answered.
    arguments: str | None = None
    output: str | None = None
    requests: list[ToolRequest] = field(default_factory=list)
    error: str | None = None  # One line. None unless the call failed.
    stop: Stop | None = None  # A tool call that was stopped has not done its work.
    changes_state: bool | None = None  # Of a tool call, as its annotations declare. None where it has none.
    finish_reason: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    token_shares: TokenShares = NO_SHARES
    provider: str = ""
    cost: float | None = None  # US dollars.
    # Prompts repeat the whole history in every call, so they are parsed only on request.
    prompt: Callable[[], list[Message]] = list
    offered_tools: Callable[[], list[str]] = list  # What the model could have called, hand-offs aside.
    tool_definitions: Callable[[], list[ToolDefinition]] = list  # Hand-offs too.
    # What the call could draw on that the trace does not show, as noun phrases: "an image in the prompt".
    unseen: Callable[[], tuple[str, ...]] = tuple


@dataclass(slots=True)
class Versions:
    """Empty where unknown."""

    schema_version: str = ""
    business_policy_version: str = ""
    model_version: str = ""
    contract_version: str = ""
    prompt_version: str = ""
    service_version: str = ""
    instructions_version: str = ""  # This and the next are fingerprints of what the model was given.
    tools_version: str = ""


@dataclass(slots=True, eq=False)
class Turn:
    """One agent's work on one dispatch."""

    agent: str
    role: Role
    span: Span  # The outermost span of the turn.
    spans: list[Span] = field(default_factory=list)  # All that it owns: none of the turns that it dispatched.
    input: str | None = None  # The task as it was handed over, not the shared history.
    output: str | None = None  # Its own answer.
    steps: list[Step] = field(default_factory=list)  # In the order they ran.
    dispatcher: "Turn | None" = field(default=None, repr=False)
    decision: Step | None = None  # The dispatcher's step that chose this turn.
    dispatch_span_id: str = ""
    error: str | None = None  # One line. None unless the turn itself failed.
    stop: Stop | None = None
    ended: bool = True  # False while the span that encloses the turn has not arrived.
    versions: Versions = field(default_factory=Versions)  # As observed; a contract fills the blanks later.
    # Input and output tokens that the turn's span reports, kept only when no call below it reports any.
    unitemised_tokens: tuple[int, int] = (0, 0)

    @property
    def duration_ms(self) -> float:
        """Where no span encloses a turn, `span` is only its first, and its last step ends it."""
        start_ns, end_ns = self.span.start_ns, self.span.end_ns
        if self.steps and self.steps[-1].span.end_ns > end_ns:
            end_ns = self.steps[-1].span.end_ns
        return (end_ns - start_ns) / 1e6 if end_ns > start_ns else 0.0

    @property
    def input_tokens(self) -> int:
        tokens = self.unitemised_tokens[0]
        for step in self.steps:
            tokens += step.input_tokens
        return tokens

    @property
    def output_tokens(self) -> int:
        tokens = self.unitemised_tokens[1]
        for step in self.steps:
            tokens += step.output_tokens
        return tokens


class History(NamedTuple):
    """What came before a run in its conversation."""

    previous: "Run | None" = None
    unread: str = ""  # Why `previous` does not lead back to the conversation's first run, as a sentence.


class HistoryNeeded(BaseException):
    """Something asked about the earlier runs of a run whose `history` is None. No fault, so not caught as one."""


@dataclass(slots=True, eq=False)
class Run:
    """One execution, from a request to its final result."""

    trace_ids: list[str]  # Earliest first.
    spans: list[Span]  # Each once, by start time.
    events: list[Event]
    turns: list[Turn]  # By start time.
    start_ns: int
    end_ns: int
    workflow: str = ""  # Equal across runs of one workflow, so free of per-run ids.
    request: str | None = None
    result: str | None = None
    result_turn: Turn | None = None
    error: str | None = None  # One line. None unless a root span failed.
    stop: Stop | None = None  # Why it ended without a result, where that was no failure.
    control_flow: Set[str] = frozenset()  # The spans that a hand-off or a stop ended, whatever their status says.
    # Calls that belong to no agent, such as a tool that the workflow itself ran between two turns.
    loose_steps: list[Step] = field(default_factory=list)
    environment: str = ""
    service: str = ""
    conversation_id: str = ""
    user_id: str = ""
    ended: bool = True  # False while a root span has not arrived.
    capture_hint: str = ""  # Where content is missing: the setting that records it.
    # Of all its spans' attributes. Most features need one that most runs lack, and so need not look at each span.
    keys: Set[str] = frozenset()
    # None while the digest tries to do without. Asking for it costs a read of the whole conversation, so ask last.
    history: History | None = field(default=History(), repr=False)

    @property
    def previous(self) -> "Run | None":
        return self._known_history().previous

    @property
    def unread_history(self) -> str:
        return self._known_history().unread

    def _known_history(self) -> History:
        if self.history is None:
            raise HistoryNeeded
        return self.history

    @property
    def conversation(self) -> list["Run"]:
        """The conversation so far, from its first run to this one."""
        runs = [self]
        while previous := runs[-1].previous:
            runs.append(previous)
        return runs[::-1]

    @property
    def conversation_user(self) -> str:
        """Its own user or, since some applications name the user only once, the latest earlier run's."""
        return self.user_id or next((run.user_id for run in reversed(self.conversation) if run.user_id), "")

    def failed(self, span: Span) -> bool:
        return span.failed and span.span_id not in self.control_flow

    @property
    def run_id(self) -> str:
        return self.trace_ids[0]

    @property
    def steps(self) -> list[Step]:
        steps = []
        for turn in self.turns:
            steps += turn.steps
        return steps + self.loose_steps

    @property
    def input_tokens(self) -> int:
        return sum(map(_input_tokens, (*self.turns, *self.loose_steps)))

    @property
    def output_tokens(self) -> int:
        return sum(map(_output_tokens, (*self.turns, *self.loose_steps)))
