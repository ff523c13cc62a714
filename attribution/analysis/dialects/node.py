"""A span as a dialect reads it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from attribution.analysis.model import NO_SHARES, Message, Stop, TokenShares, ToolDefinition, ToolRequest
from ingest.records import Event, Span


class Kind(Enum):
    OTHER = auto()
    WORKFLOW = auto()
    AGENT = auto()
    PLAN = auto()
    LLM = auto()
    ASIDE = auto()  # A model call that is no part of an agent's reasoning: an embedding, or a check's verdict.
    CHECK = auto()  # A guardrail or an evaluator.
    TOOL = auto()
    DELEGATION = auto()  # A tool span that is also the whole turn of its target.
    HANDOFF = auto()  # Passes control to its target, whose turn comes later and elsewhere in the tree.
    ANSWER = auto()  # A tool call that only delivers the agent's own answer.


MODEL_CALLS = (Kind.LLM, Kind.PLAN, Kind.ASIDE)
TOOL_CALLS = (Kind.TOOL, Kind.HANDOFF, Kind.DELEGATION)


@dataclass(slots=True, eq=False)
class Node:
    span: Span
    events: Sequence[Event] = ()
    parent: "Node | None" = field(default=None, repr=False)
    children: list["Node"] = field(default_factory=list, repr=False)
    kind: Kind = Kind.OTHER
    name: str = ""  # The workflow, agent, model or tool. Empty when the application gave none.
    owner: str = ""  # The agent that a call says it belongs to.
    target: str = ""  # The agent that a delegation or a hand-off names.
    call_id: str = ""
    input: str | None = None
    output: str | None = None
    requests: list[ToolRequest] | None = None
    tokens: tuple[int, int] = (0, 0)
    token_shares: TokenShares = NO_SHARES
    hosted: Sequence[tuple[ToolRequest, str]] = ()  # The calls that its provider ran, with any result.
    error: str | None = None
    is_control_flow: bool = False
    stop: Stop | None = None
    stands_in: bool = False  # It stands in for an agent that no span declares.
    # For an agent: the agents that its code routed to without a call, each with the id of the span that shows it.
    routes: dict[str, str] | None = None
    # For an agent: it chose with no recorded model call, so its own span stands for the decision.
    decides: bool = False
    sent: Span | None = field(default=None, repr=False)  # The original, if `span` is a translation.
    twin: "Node | None" = field(default=None, repr=False)  # Another span that records the same call.
    # Each is None until it is asked for.
    prompt: list[Message] | None = field(default=None, repr=False)
    tools: list[ToolDefinition] | None = field(default=None, repr=False)

    def below(self, stop: Kind) -> Iterator["Node"]:
        """Descendants, down to and including the first of kind `stop` on each path."""
        stack = self.children[::-1]
        while stack:
            node = stack.pop()
            yield node
            if node.kind is not stop:
                stack += node.children[::-1]
