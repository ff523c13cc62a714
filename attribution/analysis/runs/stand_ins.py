"""Finds the span that stands for an agent where none declares one, or where two declare the same one."""

from attribution.analysis.dialects import dialect_of, kinds
from attribution.analysis.dialects.generic import bare_name, default_name, is_plumbing
from attribution.analysis.dialects.node import Node
from attribution.analysis.runs.naming import agent_key

_THINKING = {kinds.LLM, kinds.PLAN}
_AGENTS = {kinds.AGENT, kinds.DELEGATION}
_FRAMEWORK_KEYS = ("openinference.span.kind", "traceloop.span.kind")


def imply_agents(nodes: list[Node]) -> None:
    """Gives the model calls of a run with no agent to their workflow, their chain or their root."""
    agents = [node for node in nodes if node.kind in _AGENTS]
    for agent in reversed(agents):
        _name_wrapper(agent)
    if agents or any(node.owner for node in nodes if node.kind in _THINKING):
        for node in nodes:
            if node.kind is kinds.WORKFLOW and _runs_tool_loop(node):
                _promote(node)
        return
    holders: dict[Node | None, Node | None] = {}
    for node in nodes:
        holders[node] = _holder(node, holders.get(node.parent))
    for node in nodes:
        if node.kind in _THINKING:
            if (holder := holders[node]) is None:
                node.owner, node.stands_in = default_name(node), True
            elif not holder.stands_in:
                _promote(holder)


def _holder(node: Node, above: Node | None) -> Node | None:
    """The innermost workflow, or else the outermost span of a framework, or else the root."""
    if node.kind is kinds.WORKFLOW or (node.kind is kinds.OTHER and node.parent is None):
        return node
    is_bare = above is None or (above.kind is kinds.OTHER and not _is_frameworks(above))
    return node if is_bare and node.kind is kinds.OTHER and _is_frameworks(node) else above


def _is_frameworks(node: Node) -> bool:
    return not node.span.attributes.keys().isdisjoint(_FRAMEWORK_KEYS)


def _promote(node: Node) -> None:
    if node.kind is kinds.OTHER:
        # A request's or a job's span is named for its route, which is no agent's name.
        name = bare_name(node.span) if _is_frameworks(node) else ""
        node.name = node.owner or name
        if node.parent and not node.is_control_flow:
            dialect_of(node.span).fill(node)
    node.kind, node.stands_in, node.name = kinds.AGENT, True, "" if is_plumbing(node.name) else node.name


def _runs_tool_loop(workflow: Node) -> bool:
    """A workflow whose own model asks for its own tools is an agent, whatever others it calls."""
    asked = {r.name for child in workflow.children if not child.owner for r in child.requests or ()}
    is_outermost = workflow.parent is None or workflow.parent.kind is kinds.OTHER
    return is_outermost and any(child.kind is kinds.TOOL and child.name in asked for child in workflow.children)


def _name_wrapper(outer: Node) -> None:
    """A gateway's or a client's span around one agent is that agent, under another spelling or with no name."""
    inside: list[Node] = []
    stack = list(outer.children)
    while stack:
        node = stack.pop()
        if node.kind is kinds.AGENT and not inside:
            inside.append(node)
        elif node.kind in (kinds.OTHER, kinds.WORKFLOW):
            stack += node.children
        elif node.kind is not kinds.CHECK:
            return
    name = inside[0].name if inside and outer.kind is kinds.AGENT else ""
    if name and (not outer.name or agent_key(outer.name) == agent_key(name)):
        outer.name = name
