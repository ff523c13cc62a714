"""What a worker did, as far as it is known. A proxy fills this in from what it saw, the digest from a turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from attribution.analysis.contracts.history import Occasion
from attribution.analysis.model import Step


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    result: str | None = None
    error: str | None = None  # None unless the call failed or was stopped.

    @classmethod
    def of(cls, step: Step) -> "ToolCall":
        stopped = f"it was stopped ({step.stop.kind})" if step.stop else None
        return cls(step.name, step.output, stopped if step.error is None else step.error)


@dataclass(frozen=True, slots=True)
class Work:
    """None means not recorded, and leaves the clauses that need it unchecked."""

    input: str | None = None
    output: str | None = None
    error: str | None = None  # None unless the worker failed.
    tool_calls: Sequence[ToolCall] | None = None
    occasions: Sequence[Occasion] | None = None  # The same calls, each with what came before it.
    latency_ms: float | None = None
    tokens: int | None = None
    model_calls: int | None = None
    ended: bool = True  # While False, nothing is concluded from what is absent.
    may_be_masked: bool = False  # True for stored turns. In a live call, text like a mask excuses nothing.
    uncounted: bool = False  # Some model calls reported no tokens, so `tokens` is a floor.
    untraced: bool = False  # No step of any kind was recorded, so there is no evidence, and no proof of few calls.

    def spent(self, budget: str) -> float | None:
        tool_calls = None if self.tool_calls is None else len(self.tool_calls)
        calls = None if tool_calls is None else tool_calls + (self.model_calls or 0)
        spent: float | None = {"tool_calls": tool_calls, "calls": calls}.get(budget, getattr(self, budget, None))
        return spent
