"""Reads whole traces back, by their ids alone."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain
from operator import attrgetter
from typing import NamedTuple

from ingest.masking.content import without_content
from ingest.records import Event, Records, Span
from ingest.store import watching
from ingest.store.client import ClickHouse
from ingest.store.rows import (
    BYTES_COLUMNS,
    ENTRY_COLUMNS,
    RECORD_COLUMNS,
    RESOURCE,
    Row,
    conversations,
    from_row,
    minute_of,
    passages_of,
    to_row,
)

# How far a conversation is searched, on each side of a trace, for others of its run.
NEIGHBOUR_TRACES = 4
NEIGHBOUR_SECONDS = 6 * 3600
# A read of this many (minute, trace) pairs is background work, and is cheaper on one thread.
BULK_PLACES = 100
# Small reads reuse the same memory. Allocating it for a whole batch costs more than the extra queries.
READ_BYTES = 16 * 2**20
MOST_PERIODS = 8
ROUNDING_NS = 10_000  # A server may keep a part's first and last time as floats.
MAX_RECORDS_A_TRACE = 200_000
MAX_BYTES_A_TRACE = 512 * 2**20
TOO_LARGE = f"The trace holds more than {MAX_BYTES_A_TRACE >> 20} MiB, so it is shown and analysed without its content."
TOO_MANY = (
    f"The trace holds more than {MAX_RECORDS_A_TRACE:,} records. All are stored, but only that many are shown and "
    "analysed, without their content."
)
# Above these bits, a row's version is its size.
VERSION_HASH_BITS = 16
# PREWHERE rules out parts by reading only `trace_id`, which matters while many parts await a merge.
AT_PLACES = """FROM records PREWHERE trace_id IN {ids:Array(String)}
WHERE project_id = {project:UInt32} AND (minute, trace_id) IN {places:Array(Tuple(DateTime, String))}"""
# Positions of the extra columns that `_read` selects after the record's own.
RECEIVED, IMPORTED, VERSION = range(len(RECORD_COLUMNS), len(RECORD_COLUMNS) + 3)


class Entry(NamedTuple):
    """A row of the index that only a digest can know."""

    key: str
    relation: str
    trace_id: str
    minute: int
    start_ns: int = 0


@dataclass(slots=True)
class Location:
    minutes: set[int] = field(default_factory=set)
    size: int = 0  # In bytes. A record that was sent twice counts twice.
    arrivals: list[tuple[int, int]] = field(default_factory=list)  # First and last arrival time, for each minute.
    conversation: str = ""  # One of the trace's conversations. Only a hint, since older index entries lack it.
    linked_from: set[str] = field(default_factory=set)
    # From earlier digests: the traces that shared a run with this one, and when those runs started.
    run_mates: set[str] = field(default_factory=set)
    run_minutes: set[int] = field(default_factory=set)
    speakers: set[str] = field(default_factory=set)  # Agents that a digest found to be the trace's only one.


@dataclass(slots=True)
class StoredTrace:
    location: Location
    records: Records
    received_ns: int = 0
    # Whether any arrived other than by an import.
    live_spans: bool = False
    live_events: bool = False
    speaker: str = ""  # As the index names it. Empty unless the trace could join others through its conversation.


def locate_traces(clickhouse: ClickHouse, project_id: int, trace_ids: Collection[str]) -> dict[str, Location]:
    """Returns a location for every id, in order."""
    locations = {trace_id: Location() for trace_id in trace_ids}
    entries = clickhouse.rows(
        """SELECT key, relation, trace_id, toUInt32(minute), sum(bytes),
            min(first_received_ns), max(last_received_ns), max(conversation)
        FROM trace_index PREWHERE key IN {ids:Array(String)}
        WHERE project_id = {project:UInt32} AND relation IN ('self', 'link', 'run', 'speaker')
        GROUP BY key, relation, trace_id, minute SETTINGS max_threads = 1""",
        {"project": project_id, "ids": list(locations)},
    )
    for key, relation, trace_id, minute, size, first_ns, last_ns, conversation in entries:
        location = locations[key]
        if relation == "self":
            location.minutes.add(minute)
            location.size += size
            location.arrivals.append((first_ns, last_ns))
            location.conversation = max(location.conversation, conversation)
        elif relation == "link":
            location.linked_from.add(trace_id)
        elif relation == "speaker":
            location.speakers.add(trace_id)
        else:
            location.run_mates.add(trace_id)
            location.run_minutes.add(minute)
    return locations


def read_trace(clickhouse: ClickHouse, project_id: int, trace_id: str) -> Records:
    [(_, trace)] = read_traces(clickhouse, project_id, locate_traces(clickhouse, project_id, [trace_id]))
    return trace.records


def read_traces(
    clickhouse: ClickHouse, project_id: int, locations: dict[str, Location]
) -> Iterator[tuple[str, StoredTrace]]:
    """Yields traces in any order, decoding each on demand so that it is used while still in the CPU cache."""
    unread = dict(locations)
    while sum(location.size for location in unread.values()) > READ_BYTES:
        keys = _in_stored_order(clickhouse, unread)
        count = bisect_left(list(accumulate(unread[key].size for key in keys)), READ_BYTES) + 1
        yield from _read(clickhouse, project_id, {key: unread.pop(key) for key in keys[:count]})
    yield from _read(clickhouse, project_id, unread)


def _in_stored_order(clickhouse: ClickHouse, locations: dict[str, Location]) -> list[str]:
    """Merged traces keep their given order. Later ones follow by arrival, since each insert makes its own part."""
    sql = f"SELECT toUInt32(max(modification_time)) FROM {clickhouse.parts} WHERE table = 'records' AND level > 0"
    with clickhouse.client(sql) as client:
        merged_ns = int(client.query(sql).result_rows[0][0]) * 10**9
    return sorted(locations, key=lambda key: max(merged_ns, min(locations[key].arrivals, default=(0, 0))[0]))


def _read(clickhouse: ClickHouse, project_id: int, locations: dict[str, Location]) -> Iterator[tuple[str, StoredTrace]]:
    copies = {trace_id: _Copies() for trace_id in locations}
    if places := [(minute, trace_id) for trace_id, location in locations.items() for minute in location.minutes]:
        parameters, versions = {"project": project_id, "ids": list(locations), "places": places}, set[int]()
        if watch := watching.current.get():
            watch.before_reading(sum(min(location.size, MAX_BYTES_A_TRACE) for location in locations.values()))
        for block in clickhouse.column_blocks(
            f"""SELECT {", ".join(RECORD_COLUMNS)}, toUnixTimestamp64Nano(received_at), imported, version
            {AT_PLACES} AND ({_arrived_with(locations.values())})
            SETTINGS use_skip_indexes = 0, max_threads = {int(len(places) >= BULK_PLACES)}""",
            parameters,
            as_bytes=BYTES_COLUMNS,
        ):
            if watch:
                versions.update(map(hash, zip(block[1], block[2], block[VERSION], strict=True)))
            for row in zip(*block, strict=True):
                copies[row[0]].add(row)
        if watch:
            # Count the records too: the index is written before them and erased after, so it can miss a change.
            watch.note(f"SELECT uniqExact(event_id, span_id, version) {AT_PLACES}", parameters, [(len(versions),)])
    passages = passages_of(clickhouse, project_id, chain.from_iterable(held.kept.values() for held in copies.values()))
    for trace_id, location in locations.items():
        yield trace_id, copies.pop(trace_id).decode(location, passages)


def _arrived_with(locations: Iterable[Location]) -> str:
    """An SQL condition on these traces' arrival times, which lets ClickHouse skip most small parts unopened."""
    periods = sorted({period for location in locations for period in location.arrivals})
    if not periods or not periods[0][0]:
        return "true"
    step = math.ceil(len(periods) / MOST_PERIODS)
    joined = ((periods[at][0], max(last for _, last in periods[at : at + step])) for at in range(0, len(periods), step))
    return " OR ".join(
        f"received_at BETWEEN fromUnixTimestamp64Nano({first - ROUNDING_NS}) "
        f"AND fromUnixTimestamp64Nano({last + ROUNDING_NS})"
        for first, last in joined
    )


@dataclass(slots=True)
class _Copies:
    """One trace's rows. Unmerged duplicates are resolved here as a merge would, which is cheaper than FINAL."""

    kept: dict[str, Row] = field(default_factory=dict)
    size: int = 0
    warning: str = ""  # Why its content is left out.

    def add(self, row: Row) -> None:
        key, version = f"{row[1]} {row[2]}" if row[1] else row[2], row[VERSION]
        if earlier := self.kept.get(key):
            if version <= earlier[VERSION]:
                return
            self.size -= earlier[VERSION] >> VERSION_HASH_BITS
        elif len(self.kept) >= MAX_RECORDS_A_TRACE:
            self._drop_content([] if self.warning else list(self.kept))
            self.warning = TOO_MANY
            return
        self.kept[key] = row
        self.size += version >> VERSION_HASH_BITS
        if self.warning or self.size > MAX_BYTES_A_TRACE:
            self._drop_content([key] if self.warning else list(self.kept))
            self.warning = self.warning or TOO_LARGE

    def decode(self, location: Location, passages: dict[bytes, str]) -> StoredTrace:
        trace = StoredTrace(location, records := Records())
        # Each row is let go as it is decoded, so that a large trace is never held twice.
        while self.kept:
            _, row = self.kept.popitem()
            record, received_ns, imported = from_row(row, passages), row[RECEIVED], row[IMPORTED]
            if isinstance(record, Event):
                records.events.append(record)
                trace.live_events |= not imported
            else:
                records.spans.append(record)
                trace.live_spans |= not imported
            if received_ns > trace.received_ns:
                trace.received_ns = received_ns
        if self.warning and records.spans:
            min(records.spans, key=attrgetter("start_ns", "span_id")).warnings.append(self.warning)
        return trace

    def _drop_content(self, keys: list[str]) -> None:
        """An oversized trace loses all its content, since half the evidence could make a sound value look invented."""
        for key in keys:
            row = self.kept.pop(key)
            record = from_row(row)
            if left := without_content(Records([record]) if isinstance(record, Span) else Records([], [record])):
                self.kept[key] = (*to_row((left.spans or left.events)[0], row[RESOURCE]), *row[RECEIVED:])


def conversation_neighbours(
    clickhouse: ClickHouse, project_id: int, traces: dict[str, StoredTrace]
) -> dict[str, set[str]]:
    """Maps each trace that has neighbours in a conversation to those neighbours and itself."""
    keys = conversations(span for trace in traces.values() for span in trace.records.spans)
    if not keys:
        return {}
    minutes = [minute for trace in traces.values() for minute in trace.location.minutes]
    rows = clickhouse.rows(
        f"""SELECT trace_id, groupUniqArrayArray(near) FROM (
            SELECT trace_id, groupArray(trace_id) OVER (PARTITION BY key ORDER BY start, trace_id
                ROWS BETWEEN {NEIGHBOUR_TRACES} PRECEDING AND {NEIGHBOUR_TRACES} FOLLOWING) AS near
            FROM (
                SELECT key, trace_id, min(start_ns) AS start FROM trace_index
                WHERE project_id = {{project:UInt32}} AND key IN {{keys:Array(String)}} AND relation = 'conversation'
                    AND minute BETWEEN {{first:UInt32}} AND {{last:UInt32}}
                GROUP BY key, trace_id
            )
        ) WHERE trace_id IN {{ids:Array(String)}} AND length(near) > 1 GROUP BY trace_id""",
        {
            "project": project_id,
            "keys": list(keys),
            "ids": list(traces),
            "first": min(minutes) - NEIGHBOUR_SECONDS,
            "last": max(minutes) + NEIGHBOUR_SECONDS,
        },
    )
    return {trace_id: set(near) for trace_id, near in rows}


def run_entries(trace_ids: list[str], start_ns: int) -> list[Entry]:
    """Any of a run's traces leads to the others and to the run's rows."""
    pairs = {pair for member in trace_ids for pair in ((member, trace_ids[0]), (trace_ids[0], member))}
    return [Entry(key, "run", other, minute_of(start_ns)) for key, other in pairs]


def add_to_index(clickhouse: ClickHouse, project_id: int, entries: Iterable[Entry]) -> None:
    clickhouse.insert("trace_index", ENTRY_COLUMNS, [(project_id, *entry) for entry in entries])
