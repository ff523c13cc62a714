"""From any trace ids to the whole runs that they belong to."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain
from typing import TypeVar

from attribution.analysis.runs.membership import sole_speaker, split_runs
from attribution.trace_store import clickhouse
from ingest.records import UPSTREAM_TRACE_KEY, Records
from ingest.store.rows import linked_traces
from ingest.store.traces import Location, StoredTrace, conversation_neighbours, locate_traces, read_traces

# Links are followed this far from the traces asked for, which bounds a chain of hand-offs that never ends.
MAX_HOPS = 200
LOOSE_END = f"Links were followed for {MAX_HOPS} hops, up to here. The traces beyond are not part of this analysis."
# How much is held at once, however many traces are asked for.
PORTION_BYTES = 128 * 2**20

T = TypeVar("T")


@dataclass(slots=True)
class StoredRun:
    records: Records
    traces: dict[str, StoredTrace]

    @property
    def start_ns(self) -> int:
        """Of its first record, however wrong that record's clock is."""
        return min([span.start_ns for span in self.records.spans] + [event.time_ns for event in self.records.events])

    @property
    def former_and_present_traces(self) -> set[str]:
        return set(self.traces).union(*(trace.location.run_mates for trace in self.traces.values()))

    @property
    def size(self) -> int:
        return sum(trace.location.size for trace in self.traces.values())

    @property
    def received_ns(self) -> int:
        return max(trace.received_ns for trace in self.traces.values())

    @property
    def imported(self) -> bool:
        """Its spans decide, so that judging an imported run does not make it live."""
        return not any(trace.live_spans if self.records.spans else trace.live_events for trace in self.traces.values())


def gather_runs(
    project_id: int, trace_ids: Collection[str], kept: dict[str, StoredTrace] | None = None
) -> Iterator[StoredRun]:
    """Also gives the runs of traces that once shared a run with these, since a late record can split one.

    `kept` is left holding the neighbours that were read last, and spares a later gathering from reading them again.
    """
    return gather_located(project_id, locate_traces(clickhouse(), project_id, trace_ids), kept)


def gather_located(
    project_id: int, locations: dict[str, Location], kept: dict[str, StoredTrace] | None = None
) -> Iterator[StoredRun]:
    given: set[str] = set()
    kept = {} if kept is None else kept
    for number, portion in enumerate(portions(locations, lambda key: locations[key].size, PORTION_BYTES)):
        if number:
            kept.clear()
        for run in _runs(project_id, {key: locations[key] for key in portion if key not in given}, kept):
            if not given.issuperset(run.traces):
                given.update(run.traces)
                yield run


def portions(items: Iterable[T], size_of: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """In order, cut after each item that brings its portion to `most`."""
    portion, total = [], 0
    for item in items:
        portion.append(item)
        if (total := total + size_of(item)) >= most:
            yield portion
            portion, total = [], 0
    if portion:
        yield portion


def _runs(project_id: int, locations: dict[str, Location], kept: dict[str, StoredTrace]) -> Iterator[StoredRun]:
    """Most traces touch no other, and are runs as they stand."""
    gathering = _Gathering(project_id, kept)
    at_hand = [(trace_id, kept[trace_id]) for trace_id in locations if trace_id in kept]
    unread = {trace_id: location for trace_id, location in locations.items() if trace_id not in kept}
    for trace_id, trace in chain(at_hand, _read(project_id, unread)):
        if trace.speaker or _touched(trace_id, trace):
            gathering.add(trace_id, trace)
        elif trace.records:
            yield StoredRun(trace.records, {trace_id: trace})
    gathering.leave_out_monologues()
    for _ in range(MAX_HOPS):
        if not gathering.widen():
            break
    else:
        gathering.mark_loose_ends()
    yield from gathering.runs()


def _read(project_id: int, locations: dict[str, Location]) -> Iterator[tuple[str, StoredTrace]]:
    for trace_id, trace in read_traces(clickhouse(), project_id, locations):
        if (name := sole_speaker(trace.records)) is not None:
            # An agent with no name is taken for a new one in each trace.
            trace.speaker = blake2b((name or trace_id).encode(), digest_size=8).hexdigest()
        yield trace_id, trace


class _Gathering:
    def __init__(self, project_id: int, traces: dict[str, StoredTrace]) -> None:
        self.project_id = project_id
        self.traces = traces
        self.wanted: set[str] = set()
        self.monologues: set[str] = set()
        self.followed: set[str] = set()
        self.related: set[str] = set()
        self.joined: list[StoredRun] = []

    def add(self, trace_id: str, trace: StoredTrace) -> None:
        self.traces[trace_id] = trace
        self.wanted.add(trace_id)

    def leave_out_monologues(self) -> None:
        """A trace whose neighbours all have its own speaker joins none. The index says so for those not yet read."""
        fragments = {key: trace for key in self.wanted if not _touched(key, trace := self.traces[key])}
        near = conversation_neighbours(clickhouse(), self.project_id, fragments)
        unread = set().union(*near.values()) - self.traces.keys()
        locations = locate_traces(clickhouse(), self.project_id, unread) if unread else {}

        def speakers(key: str) -> set[str | None]:
            return {self.traces[key].speaker} if key in self.traces else {*locations[key].speakers} or {None}

        self.monologues = {key for key in fragments if len(set().union(*map(speakers, near.get(key, ())))) < 2}

    def widen(self) -> bool:
        """Reads the neighbours of the newest members, and sees which join. False when there was none to read."""
        members = (self.wanted - self.monologues).union(*(run.traces for run in self.joined))
        newest = {trace_id: self.traces[trace_id] for trace_id in members - self.followed}
        self.followed |= members
        fragments = {trace_id: trace for trace_id, trace in newest.items() if trace.speaker}
        found = set[str]().union(*conversation_neighbours(clickhouse(), self.project_id, fragments).values())
        for trace_id, trace in newest.items():
            self.wanted |= trace.location.run_mates
            if others := _touched(trace_id, trace):
                found |= others | {trace_id}
        if not found:
            return False
        if unread := found - self.traces.keys():
            locations = locate_traces(clickhouse(), self.project_id, unread)
            self.traces.update(_read(self.project_id, locations))
        self.related |= found
        runs = (self._stored_run(records) for records in split_runs(self._records(self.related)))
        self.joined = [run for run in runs if not self.wanted.isdisjoint(run.traces)]
        return True

    def mark_loose_ends(self) -> None:
        for trace_id in {trace_id for run in self.joined for trace_id in run.traces} - self.followed:
            trace = self.traces[trace_id]
            if trace.records.spans and not _touched(trace_id, trace) <= self.related:
                first = min(trace.records.spans, key=lambda span: (span.start_ns, span.span_id))
                first.warnings = list(dict.fromkeys([*first.warnings, LOOSE_END]))

    def runs(self) -> list[StoredRun]:
        alone = {trace_id: self.traces[trace_id] for trace_id in self.wanted - self.related}
        return self.joined + [StoredRun(trace.records, {key: trace}) for key, trace in alone.items() if trace.records]

    def _records(self, trace_ids: Iterable[str]) -> Records:
        records = Records()
        for trace_id in trace_ids:
            records.extend(self.traces[trace_id].records)
        return records

    def _stored_run(self, records: Records) -> StoredRun:
        trace_ids = {span.trace_id for span in records.spans} | {event.trace_id for event in records.events}
        return StoredRun(records, {trace_id: self.traces[trace_id] for trace_id in trace_ids})


def _touched(trace_id: str, trace: StoredTrace) -> set[str]:
    """The other traces that it names, that name it, or that once shared a run with it."""
    others = trace.location.linked_from | trace.location.run_mates
    for span in trace.records.spans:
        if span.links or span.events or UPSTREAM_TRACE_KEY in span.attributes:
            others.update(linked_traces(span))
    others.update(*map(linked_traces, trace.records.events))
    return others - {trace_id}
