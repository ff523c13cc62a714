"""Finds the work that ended early without failing: waits, cancellations and guardrails."""

from collections.abc import Iterable

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.control_flow import (
    MARK_KEYS,
    TIMEOUT,
    asks_approval,
    control_flow,
    guardrail_name,
    one_line,
    raised,
)
from attribution.analysis.dialects.node import Node
from attribution.analysis.model import LLM_STEP, Run, Step, Stop, StopKind
from attribution.analysis.runs.turns import Layout
from ingest.records import STATUS_ERROR

# How many spans above a cancelled one are searched for the deadline that cancelled it.
_REACH = 16


def read_control_flow(nodes: list[Node]) -> None:
    """Moves control flow out of the nodes' errors, and makes each real error one line. Needs parents first."""
    for node in nodes:
        span = node.span
        if not (
            span.status == STATUS_ERROR
            or span.events
            or node.error
            or not span.attributes.keys().isdisjoint(MARK_KEYS)
            or (node.kind is kinds.TOOL and asks_approval(node))
        ):
            continue
        node.is_control_flow, kind = control_flow(node)
        if kind is StopKind.CANCELLED and (timeout := _timeout_above(node)):
            node.is_control_flow, node.error = False, timeout
        elif node.is_control_flow:
            node.error = None
            node.stop = Stop(kind, span.span_id, _name(node, kind)) if kind else None
            _quieten_ancestors(node)
        elif node.error:
            node.error = one_line(node.error) or "failed"
            if node.kind is kinds.LLM and not node.requests:
                node.output = node.output or None  # LangChain gives a failed call an empty reply.


def settle_stops(run: Run, nodes: list[Node], layout: Layout) -> None:
    """Gives each turn, and the run, the stop that finally ended it."""
    run.control_flow = {node.span.span_id for node in nodes if node.is_control_flow}
    stopped = [node for node in nodes if node.stop]
    if not stopped:
        return
    by_draft: dict[object, list[Node]] = {}
    for node in stopped:
        by_draft.setdefault(layout.places[node][0], []).append(node)
    for draft in layout.drafts:
        if draft in by_draft and draft.turn.error is None:
            draft.turn.stop = _final_stop(by_draft[draft], draft.turn.steps, [] if draft.implied else draft.nodes)
    if run.error is None:
        run.stop = _final_stop(stopped, run.steps, [node for node in nodes if node.parent is None])


def _final_stop(stopped: list[Node], steps: Iterable[Step], enclosing: list[Node]) -> Stop | None:
    went_on_ns = max((s.span.end_ns for s in steps if s.kind is LLM_STEP and s.stop is None), default=0)
    answered = any(node.output and node.stop is None for node in enclosing)
    stops = [
        node.stop
        for node in stopped
        if node.stop
        and (node in enclosing or node.span.end_ns >= went_on_ns)
        and not (answered and node.stop.kind is StopKind.CANCELLED)
    ]
    # A guardrail or a wait cancels other work, so cancellations rank last.
    return min(stops, key=lambda stop: (stop.kind is StopKind.CANCELLED, not stop.name), default=None)


def _name(node: Node, kind: StopKind) -> str:
    if kind is StopKind.GUARDRAIL:
        return guardrail_name(node)
    return node.name if kind is StopKind.WAITING and node.kind is kinds.TOOL else ""


def _timeout_above(node: Node) -> str:
    """Work that an ancestor's deadline cancelled counts as failed."""
    parent = node.parent
    for _ in range(_REACH):
        if parent is None or parent.stop:
            break
        if parent.span.failed and (cause := next(filter(TIMEOUT.search, map(one_line, raised(parent))), "")):
            return cause
        if parent.error and TIMEOUT.search(parent.error):
            return parent.error
        parent = parent.parent
    return ""


def _quieten_ancestors(node: Node) -> None:
    """Clears the errors of ancestors that only repeat this control-flow exception, or have no message."""
    words = {"", *raised(node)}
    parent = node.parent
    while parent and parent.span.failed and not parent.is_control_flow and words.issuperset(raised(parent)):
        parent.is_control_flow, parent.error, parent.stop = True, None, node.stop
        parent = parent.parent
