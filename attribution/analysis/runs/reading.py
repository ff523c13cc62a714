"""Reads a run's spans through their dialects, and folds the spans that record one call twice."""

from collections import defaultdict, deque

from attribution.analysis.dialects import dialect_of, kinds
from attribution.analysis.dialects.generic import Dialect
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.values import equal, parsed
from attribution.analysis.runs.proxied import align_with_proxy
from attribution.analysis.runs.stand_ins import imply_agents
from attribution.analysis.runs.stops import read_control_flow
from attribution.analysis.runs.tree import display_order
from attribution.analysis.stages import Staged
from ingest.records import Event, Records

_UNREAD = {kinds.OTHER, kinds.CHECK}
# How many recent calls are searched for a second record of the same call.
_LOOK_BACK = 128
_CALLS = {kinds.LLM, kinds.TOOL, kinds.PLAN, kinds.CHECK}


def classified_nodes(records: Records) -> dict[Node, Dialect]:
    """Each span's kind and names, with parents first."""
    events: dict[tuple[str, str], list[Event]] = {}
    for event in sorted(records.events, key=event_order):
        events.setdefault((event.trace_id, event.span_id), []).append(event)
    nodes: list[Node] = []
    dialects: dict[Node, Dialect] = {}
    groups: dict[Dialect, list[Node]] = defaultdict(list)
    for row in display_order(records.spans):
        span, parent = row.span, None if row.parent is None else nodes[row.parent]
        node = Node(span, events.get((span.trace_id, span.span_id), ()) if events else (), parent, [])
        if parent is not None:
            parent.children.append(node)
        nodes.append(node)
        dialects[node] = dialect = dialect_of(span)
        dialect.classify(node)
        groups[dialect].append(node)
    for dialect, group in groups.items():
        dialect.relate(group)
    return dialects


def reading_nodes(records: Records) -> Staged[list[Node]]:
    """Nodes with their content read, parents first."""
    dialects = classified_nodes(records)
    yield
    for node, dialect in dialects.items():
        # Skip the framework's internal spans, which hold most of the bytes and nothing useful.
        if node.kind not in _UNREAD or (node.parent is None and node.kind is kinds.OTHER):
            dialect.fill(node)
    yield
    nodes = list(dialects)
    align_with_proxy(nodes)
    _fold_wrappers(nodes)
    _fold_repeats(nodes)
    yield
    read_control_flow(nodes)
    imply_agents(nodes)
    return nodes


def event_order(event: Event) -> tuple[int, str, str]:
    return event.time_ns, event.event_id, event.trace_id


def _fold_wrappers(nodes: list[Node]) -> None:
    """A framework's span and a client library's often nest around one call."""
    enclosing: dict[Node, Node] = {}
    inside: dict[Node, list[Node]] = {}
    for node in nodes:
        parent = node.parent
        if parent is not None:
            outer = parent if parent.kind in _CALLS else enclosing.get(parent)
            if outer is parent or (outer is not None and parent.kind is kinds.OTHER):
                enclosing[node] = outer
                if node.kind is not kinds.OTHER:
                    inside.setdefault(outer, []).append(node)
    for outer in reversed(nodes) if inside else ():
        if outer in inside:
            _fold(outer, inside[outer])


def _fold_repeats(nodes: list[Node]) -> None:
    """Two instrumentations can also record one call side by side. The outer record, the framework's, is kept."""
    if len({node.span.scope for node in nodes}) < 2:
        return
    for kind in (kinds.LLM, kinds.TOOL, kinds.ASIDE):
        calls = [node for node in nodes if node.kind is kind]
        if len(calls) < 2 or len({node.span.scope for node in calls}) < 2:
            continue
        earlier: deque[tuple[Node, set[str]]] = deque(maxlen=_LOOK_BACK)
        for node in sorted(calls, key=lambda node: (node.span.start_ns, -node.span.end_ns)):
            span = node.span
            for other, scopes in earlier:
                if span.scope not in scopes and span.start_ns < other.span.end_ns and _is_same_call(other, node):
                    scopes.add(span.scope)
                    _absorb(other, node)
                    break
            else:
                earlier.append((node, {span.scope}))


def _is_same_call(outer: Node, inner: Node) -> bool:
    if inner.kind is kinds.TOOL:
        return bool(inner.call_id) and (inner.call_id, inner.name) == (outer.call_id, outer.name)
    both_count = (0, 0) not in (outer.tokens, inner.tokens)
    # Instrumentations differ over cached input or a stream's output, but some servers give all responses one id.
    if both_count and outer.tokens[0] != inner.tokens[0] and outer.tokens[1] != inner.tokens[1]:
        return False
    ids = [node.span.attributes.get("gen_ai.response.id") for node in (outer, inner)]
    if ids[0] and ids[0] == ids[1]:
        return True
    # Many instrumentations give no id, or one of their own making.
    shorter, longer = sorted((outer.name, inner.name), key=len)
    if shorter not in longer or inner.span.resource != outer.span.resource:
        return False
    if both_count and outer.tokens != inner.tokens:
        return False
    if outer.output is None or inner.output is None:
        return both_count
    asked = [[(request.name, parsed(request.arguments)) for request in node.requests or ()] for node in (outer, inner)]
    return outer.output == inner.output and equal(*asked)


def _fold(outer: Node, inside: list[Node]) -> None:
    models = [node for node in inside if node.kind is kinds.LLM]
    if outer.kind is kinds.CHECK:
        for model in models:
            model.kind = kinds.ASIDE
    elif outer.kind is kinds.TOOL:
        if len(inside) == 1 and inside[0].kind is kinds.TOOL and inside[0].name == outer.name:
            _absorb(outer, inside[0])
        elif models and any(node.kind is kinds.TOOL for node in inside):
            # A model that calls tools of its own is an agent, though no span says so.
            outer.kind, outer.target = kinds.DELEGATION, outer.name
    elif outer.kind is kinds.LLM and not models and any(map(_counts_tokens, inside)):
        # An agent that is served as if it were a model: the caller's usage is the sum of the agent's own.
        outer.kind = kinds.OTHER
    elif outer.kind is kinds.LLM and len(models) == 1:
        _absorb(outer, models[0])
    elif models:
        for model in models:
            model.owner = model.owner or outer.owner
            if outer.kind is kinds.PLAN:
                model.kind = kinds.PLAN
        outer.kind = kinds.OTHER


def _counts_tokens(node: Node) -> bool:
    return node.kind is kinds.AGENT and any(below.tokens != (0, 0) for below in (node, *node.below(stop=kinds.AGENT)))


def _absorb(outer: Node, inner: Node) -> None:
    outer.name = inner.name or outer.name
    outer.owner = outer.owner or inner.owner
    outer.call_id = outer.call_id or inner.call_id
    outer.input = outer.input or inner.input
    outer.error = outer.error or inner.error
    if outer.output is None or (inner.requests and not outer.requests):
        outer.output, outer.requests = inner.output, inner.requests
    if inner.tokens != (0, 0):
        outer.tokens = max(inner.tokens, outer.tokens) if outer.tokens[1] == inner.tokens[1] else inner.tokens
        outer.token_shares = max(inner.token_shares, outer.token_shares, key=sum)
    outer.hosted = outer.hosted or inner.hosted
    outer.twin = inner.twin or inner
    inner.kind, inner.tokens = kinds.OTHER, (0, 0)
