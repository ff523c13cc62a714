from collections.abc import Iterable
from operator import attrgetter

from attribution.analysis.calls import note_reported_failures
from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import bare_name
from attribution.analysis.dialects.node import Node
from attribution.analysis.dialects.unscoped import with_scopes
from attribution.analysis.dialects.values import label
from attribution.analysis.model import Role, Run, Step, Turn
from attribution.analysis.runs.content import capture_hint, fill_request_and_result, fill_turn, recover_tool_results
from attribution.analysis.runs.decisions import Dispatches
from attribution.analysis.runs.offers import Calls
from attribution.analysis.runs.reading import event_order, reading_nodes
from attribution.analysis.runs.roles import mark_directors
from attribution.analysis.runs.steps import annotate_from_definitions, hosted_steps
from attribution.analysis.runs.stops import settle_stops
from attribution.analysis.runs.tree import by_start, is_entry
from attribution.analysis.runs.turns import Layout, start_of
from attribution.analysis.runs.upstream import upstream_traces
from attribution.analysis.runs.versions import INHERITED, fill_versions, inherited_versions
from attribution.analysis.stages import Staged, alone
from attribution.analysis.text.words import stable_name
from ingest.identities import CONVERSATION, USER
from ingest.records import Attributes, Event, Records, Span

_ENVIRONMENT_KEYS = ("deployment.environment.name", "deployment.environment", "langfuse.environment")
_trace_of, _end_of = attrgetter("trace_id"), attrgetter("end_ns")


def build_run(records: Records) -> Run:
    """Takes distinct records in any order, and at least one."""
    return alone(building(records))


def building(records: Records) -> Staged[Run]:
    records = with_scopes(records)
    yield
    nodes = yield from reading_nodes(records)
    yield
    layout = Layout(nodes)
    yield
    calls = Calls(layout)
    run = _frame(records, nodes, layout)
    yield
    upstream = upstream_traces(records) if len(run.trace_ids) > 1 else {}
    Dispatches(layout, calls, {trace: min(traces) for trace, traces in upstream.items()}).resolve()
    yield
    recover_tool_results(layout, calls)
    annotate_from_definitions(calls.asked)
    inherited = {} if run.keys.isdisjoint(INHERITED) else inherited_versions(nodes)
    for draft in layout.drafts:
        fill_turn(draft)
        fill_versions(draft, inherited)
    yield
    _keep_unitemised_tokens(nodes, layout)
    _add_hosted_steps(layout)
    settle_stops(run, nodes, layout)
    fill_request_and_result(run, nodes, layout)
    # Strip ids last, since resolving dispatches needs them to tell an agent's instances apart.
    for turn in run.turns:
        turn.agent = stable_name(turn.agent) or "agent"
    yield
    note_reported_failures(run)
    mark_directors(run)
    run.workflow = stable_name(_workflow(nodes, layout))
    run.capture_hint = capture_hint(run, layout.drafts)
    _restore_spans(run, nodes)
    # Break reference cycles, so that a run is freed without waiting for the garbage collector.
    for node in nodes:
        node.parent, node.children = None, []
    return run


def _frame(records: Records, nodes: list[Node], layout: Layout) -> Run:
    spans, events = sorted(records.spans, key=by_start), sorted(records.events, key=event_order)
    # A span sent without a start would otherwise date the run to 1970.
    times = [span.start_ns for span in spans if span.start_ns] or [event.time_ns for event in events] or [0]
    every: list[Span | Event] = [*spans, *events]
    resources = list({id(record.resource): record.resource for record in every}.values())
    described = [span.attributes for span in spans] + resources[:1]
    keys: set[str] = set().union(*described)
    # Google's ADK names the user only in its log records.
    naming_users = ([] if keys.isdisjoint(USER.sources) else described) + [event.attributes for event in events]
    tops = [node for node in nodes if node.parent is None]
    return Run(
        trace_ids=list(dict.fromkeys(map(_trace_of, every))),
        spans=spans,
        events=events,
        turns=[draft.turn for draft in layout.drafts],
        start_ns=times[0],
        end_ns=max([times[-1], *map(_end_of, spans)]),
        loose_steps=layout.loose_steps,
        environment=_earliest(resources[:1] + described[:1] + resources[1:], _ENVIRONMENT_KEYS).strip(),
        service=_earliest(resources, ("service.name",)),
        conversation_id="" if keys.isdisjoint(CONVERSATION.sources) else CONVERSATION.first(described),
        user_id=USER.first(naming_users) if naming_users else "",
        error=next((node.error for node in tops if node.error and is_entry(node.span)), None),
        ended=_has_ended(tops),
        keys=keys,
    )


def _has_ended(tops: list[Node]) -> bool:
    """Each trace has its root, or lacks only parents in other processes, which may export to another backend."""
    rooted = {node.span.trace_id for node in tops if not node.span.parent_span_id}
    return bool(tops) and all(node.span.trace_id in rooted or is_entry(node.span) for node in tops)


def _earliest(holders: Iterable[Attributes], keys: tuple[str, ...]) -> str:
    for attributes in holders:
        for key in keys:
            if key in attributes and (value := label(attributes, (key,))):
                return value
    return ""


def _keep_unitemised_tokens(nodes: list[Node], layout: Layout) -> None:
    """An agent's total repeats its calls' usage, so it counts only where they report none."""
    if all(node.tokens == (0, 0) for draft in layout.drafts for node in draft.nodes):
        return
    itemised: set[Node | None] = set()
    for node in reversed(nodes):
        if node in itemised:
            itemised.add(node.parent)
        elif node.tokens != (0, 0):
            itemised.add(node.parent)
            draft = layout.places[node][0]
            if draft and node.kind is kinds.AGENT:
                draft.turn.unitemised_tokens = node.tokens


def _add_hosted_steps(layout: Layout) -> None:
    for draft in layout.drafts:
        hosted = []
        for thought in draft.thoughts:
            if (node := layout.node_of[thought]).hosted:
                hosted += hosted_steps(node)
        if hosted:
            draft.turn.steps = sorted([*hosted, *draft.turn.steps], key=start_of)


def _restore_spans(run: Run, nodes: list[Node]) -> None:
    """Puts the original spans back on turns and steps, wherever a dialect substituted its own."""
    if sent := {id(node.span): node.sent for node in nodes if node.sent}:
        holders: list[Turn | Step] = [*run.turns, *run.steps]
        for holder in holders:
            holder.span = sent.get(id(holder.span), holder.span)
        for turn in run.turns:
            turn.spans = [sent.get(id(span), span) for span in turn.spans]


def _workflow(nodes: list[Node], layout: Layout) -> str:
    for node in nodes:
        if node.kind is kinds.WORKFLOW and node.name and layout.places[node][0] is None:
            return node.name
    first = next((draft for draft in layout.drafts if draft.turn.role is not Role.HUMAN), None)
    is_unnamed = first is None or (first.nodes[0].stands_in and first.turn.agent != first.nodes[0].name)
    agent = "" if is_unnamed or first is None else first.turn.agent
    return agent or (bare_name(nodes[0].span) if nodes else "")
