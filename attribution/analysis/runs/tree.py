"""The span tree. A span whose parent is missing is a root, and a parent loop is cut at its earliest span."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec import Struct

from ingest.records import Span

MISSING_PARENT = "Its parent span has not arrived."
PARENT_LOOP = "Its parents form a loop."

_RECEIVING_KINDS = (2, 5)  # OTLP's server and consumer.

by_start = attrgetter("start_ns", "end_ns", "trace_id", "span_id")


class Row(Struct, gc=False):
    span: Span
    depth: int
    parent: int | None  # The index of the parent's row.


def is_entry(span: Span) -> bool:
    """Whether a span begins its process's part of a trace. A server's or a consumer's parent is always remote."""
    return not span.parent_span_id or span.remote_parent or span.kind in _RECEIVING_KINDS


def display_order(spans: Iterable[Span]) -> list[Row]:
    """Every span once, below its parent and after its earlier siblings."""
    ordered = sorted(spans, key=by_start)
    parents = _parents(ordered)
    rows = _below_roots(ordered, parents)
    if len(rows) == len(ordered):
        return rows
    for loop in _loops(parents):
        parents[min(loop)] = None
    return _below_roots(ordered, parents)


def span_warnings(spans: Iterable[Span]) -> dict[str, list[str]]:
    """By span id, for the spans that have any."""
    listed = list(spans)
    parents = _parents(listed)
    warnings = {
        span.span_id: [MISSING_PARENT]
        for span, parent in zip(listed, parents, strict=True)
        if parent is None and not is_entry(span)
    }
    return warnings | {listed[index].span_id: [PARENT_LOOP] for loop in _loops(parents) for index in loop}


def _parents(spans: list[Span]) -> list[int | None]:
    indexes = {(span.trace_id, span.span_id): index for index, span in enumerate(spans)}
    return [indexes.get((span.trace_id, span.parent_span_id)) for span in spans]


def _below_roots(spans: list[Span], parents: list[int | None]) -> list[Row]:
    children: dict[int | None, list[int]] = defaultdict(list)
    for index, parent in enumerate(parents):
        children[parent].append(index)
    rows: list[Row] = []
    stack: list[tuple[Iterator[int], int | None]] = [(iter(children[None]), None)]
    while stack:
        siblings, parent = stack[-1]
        for index in siblings:
            rows.append(Row(spans[index], len(stack) - 1, parent))
            if index in children:
                stack.append((iter(children[index]), len(rows) - 1))
                break
        else:
            stack.pop()
    return rows


def _loops(parents: list[int | None]) -> list[list[int]]:
    loops = []
    reached_from = [-1] * len(parents)
    for start in range(len(parents)):
        path = []
        index: int | None = start
        while index is not None and reached_from[index] < 0:
            reached_from[index] = start
            path.append(index)
            index = parents[index]
        if index is not None and reached_from[index] == start:
            loops.append(path[path.index(index) :])
    return loops
