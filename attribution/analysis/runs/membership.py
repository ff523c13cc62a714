"""Groups traces into runs."""

from attribution.analysis.dialects import kinds
from attribution.analysis.dialects.generic import AGENT_KEYS
from attribution.analysis.dialects.values import label
from attribution.analysis.model import Run
from attribution.analysis.runs.assemble import build_run
from attribution.analysis.runs.conversations import continuations
from attribution.analysis.runs.groups import Groups
from attribution.analysis.runs.reading import classified_nodes
from attribution.analysis.runs.tree import by_start
from attribution.analysis.runs.upstream import is_trace_id, upstream_traces
from ingest.identities import CONVERSATION
from ingest.records import OUTCOME_EVENT, VIOLATION_EVENT, Records, Span

_CONSUMER = 5  # OTLP's span kind.


def split_runs(records: Records) -> list[Records]:
    """Each trace lands in exactly one run. Earliest first."""
    traces = _by_trace(records)
    if len(traces) < 2:
        return list(traces.values())
    starts = {trace_id: _start(trace) for trace_id, trace in traces.items()}
    groups: Groups[str] = Groups()
    for conversation in _conversations(traces):
        for earlier, later in continuations(conversation):
            groups.join(earlier, later)
    order = sorted(traces, key=lambda trace_id: (starts[trace_id], trace_id))
    _join_hand_offs(groups, records, starts, order)
    runs: dict[str, Records] = {}
    for trace_id in order:
        runs.setdefault(groups.find(trace_id), Records()).extend(traces[trace_id])
    return list(runs.values())


def sole_speaker(trace: Records) -> str | None:
    """The one agent of a trace that could join others through its conversation, or "" if it has no name.

    An agent hands no work to itself, so traces that all have the same speaker stay apart.
    """
    agents = set()
    for span in trace.spans:
        if name := label(span.attributes, AGENT_KEYS):
            agents.add(name)
            if len(agents) > 1:
                return None
    if not _conversation(trace):
        return None
    nodes = classified_nodes(trace)
    agents = {node.name or node.owner for node in nodes if node.kind is kinds.AGENT} or agents
    return agents.pop() if len(agents) == 1 and not any(node.kind is kinds.DELEGATION for node in nodes) else None


def is_run(records: Records) -> bool:
    """False for traces that only set agents up, and for log records whose spans have not arrived."""
    return not all(map(_sets_up, records.spans)) or any(
        event.name in (VIOLATION_EVENT, OUTCOME_EVENT) for event in records.events
    )


def _sets_up(span: Span) -> bool:
    builds_workflow = span.name == "workflow.build" and span.scope == "agent_framework" and not span.failed
    return builds_workflow or span.attributes.get("gen_ai.operation.name") == "create_agent"


def _join_hand_offs(groups: Groups[str], records: Records, starts: dict[str, int], order: list[str]) -> None:
    producers = upstream_traces(records)
    batches = set()
    for span in records.spans:
        for link in span.links:
            if link.trace_id == span.trace_id or not is_trace_id(link.trace_id):
                continue
            if starts.get(link.trace_id, 0) > span.start_ns and not _consumes(span):
                groups.join(span.trace_id, link.trace_id)  # A dispatcher's link to the trace that it started.
                continue
            producers.setdefault(span.trace_id, set()).add(link.trace_id)
            if label(span.attributes, ("messaging.batch.message_count",)) not in ("", "1") and len(span.links) == 1:
                batches.add(span.trace_id)
    # A trace fed by several others joins them only if they are one run already, so those with one producer go first.
    for trace_id in sorted(order, key=lambda trace_id: len(producers.get(trace_id, ())) > 1):
        feeding = {groups.find(producer) for producer in producers.get(trace_id, ())} - {groups.find(trace_id)}
        if len(feeding) == 1 and trace_id not in batches:
            groups.join(feeding.pop(), trace_id)


def _consumes(span: Span) -> bool:
    return span.kind == _CONSUMER or any(key.startswith("messaging.") for key in span.attributes)


def _by_trace(records: Records) -> dict[str, Records]:
    traces: dict[str, Records] = {}
    for span in records.spans:
        if span.trace_id not in traces:
            traces[span.trace_id] = Records()
        traces[span.trace_id].spans.append(span)
    for event in records.events:
        traces.setdefault(event.trace_id, Records()).events.append(event)
    return traces


def _start(trace: Records) -> int:
    return min([span.start_ns for span in trace.spans] or [event.time_ns for event in trace.events])


def _conversation(trace: Records) -> str:
    return CONVERSATION.first([span.attributes for span in sorted(trace.spans, key=by_start)])


def _conversations(traces: dict[str, Records]) -> list[list[Run]]:
    shared: dict[str, list[Records]] = {}
    speakers: dict[str, set[str]] = {}
    for trace_id, trace in traces.items():
        if (speaker := sole_speaker(trace)) is not None:
            shared.setdefault(key := _conversation(trace), []).append(trace)
            speakers.setdefault(key, set()).add(speaker or trace_id)
    return [[build_run(trace) for trace in group] for key, group in shared.items() if len(speakers[key]) > 1]
