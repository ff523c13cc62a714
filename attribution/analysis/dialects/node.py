"""A span as a dialect reads it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.kinds import Kind
from attribution.analysis.model import NO_SHARES, Message, Stop, TokenShares, ToolDefinition, ToolRequest
from ingest.records import Event, Span


@dataclass(slots=True, eq=False)
class Node:
    span: Span
    events: Sequence[Event] = ()
    parent: "Node | None" = field(default=None, repr=False)
    children: list["Node"] = field(default_factory=list, repr=False)
    kind: Kind = kinds.OTHER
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
