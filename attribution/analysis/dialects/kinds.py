"""What a span can be. Not an Enum, whose members cost more than a function call to look up in Python 3.11."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Kind:
    name: str


OTHER = Kind("other")
WORKFLOW = Kind("workflow")
AGENT = Kind("agent")
PLAN = Kind("plan")
LLM = Kind("llm")
ASIDE = Kind("aside")  # A model call that is no part of an agent's reasoning: an embedding, or a check's verdict.
CHECK = Kind("check")  # A guardrail or an evaluator.
TOOL = Kind("tool")
DELEGATION = Kind("delegation")  # A tool span that is also the whole turn of its target.
HANDOFF = Kind("handoff")  # Passes control to its target, whose turn comes later and elsewhere in the tree.
ANSWER = Kind("answer")  # A tool call that only delivers the agent's own answer.

MODEL_CALLS = frozenset((LLM, PLAN, ASIDE))
TOOL_CALLS = frozenset((TOOL, HANDOFF, DELEGATION))
