"""Makes each proxy attempt one turn, even if the caller and the worker also sent agent spans for it."""

from attribution.analysis.contracts.enforced import PROXY_SCOPE
from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.node import Node
from attribution.analysis.runs.naming import agent_key


def align_with_proxy(nodes: list[Node]) -> None:
    for attempt in nodes:
        if attempt.span.scope == PROXY_SCOPE and attempt.kind is kinds.AGENT:
            _set_aside_callers_span(attempt)
            _adopt_workers_span(attempt)
            if attempt.output is None and attempt.error is not None:
                # Otherwise the failed attempt would be credited with a remedy's answer.
                attempt.output = ""


def _set_aside_callers_span(attempt: Node) -> None:
    """A client's span for a remote agent covers every attempt, and holds only the last one's answer."""
    caller = attempt.parent
    while caller and caller.kind is kinds.OTHER:
        caller = caller.parent
    if caller and caller.kind is kinds.AGENT and agent_key(caller.name) == agent_key(attempt.name):
        inside = caller.below(stop=kinds.AGENT)
        if caller.span.scope != PROXY_SCOPE and all(
            n.kind is kinds.OTHER or n.span.scope == PROXY_SCOPE for n in inside
        ):
            caller.kind = kinds.OTHER


def _adopt_workers_span(attempt: Node) -> None:
    """The only agent behind the worker's address is the worker, whatever its framework calls it."""
    agents = [node for node in attempt.below(stop=kinds.AGENT) if node.kind is kinds.AGENT]
    if len({agent.name for agent in agents}) != 1 or any(agent.span.scope == PROXY_SCOPE for agent in agents):
        return
    for agent in agents:
        for node in agent.below(stop=kinds.AGENT):
            if node.owner == agent.name:
                node.owner = attempt.name
        agent.name = agent.owner = attempt.name
