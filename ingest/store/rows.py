"""Records as table rows, and back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from typing import Any

import msgspec

from ingest.identities import CONVERSATION
from ingest.records import (
    UPSTREAM_TRACE_KEY,
    Event,
    Link,
    Records,
    Span,
    SpanEvent,
)
from ingest.store.client import ClickHouse
from ingest.store.passages import Place, hour_of, read_passages
from ingest.store.prompts import Cutter, Taken, has_long_value, put_back, split_keys

RECORD_COLUMNS = (
    "trace_id",
    "event_id",
    "span_id",
    "parent_span_id",
    "name",
    "start_ns",
    "end_ns",
    "kind",
    "status",
    "status_message",
    "scope",
    "attributes",
    "details",
    "resource",
    "passage_keys",
    "passage_counts",
    "passage_bytes",
)
START, ATTRIBUTES, DETAILS, RESOURCE = map(RECORD_COLUMNS.index, ("start_ns", "attributes", "details", "resource"))
PASSAGE_KEYS, PASSAGE_COUNTS, PASSAGE_BYTES = range(RESOURCE + 1, len(RECORD_COLUMNS))
BYTES_COLUMNS = ("attributes", "details", "passage_keys", "passage_counts")
WRITTEN_COLUMNS = ("project_id", "minute", "received_at", "imported", *RECORD_COLUMNS)
ENTRY_COLUMNS = ("project_id", "key", "relation", "trace_id", "minute", "start_ns")
INDEX_COLUMNS = (*ENTRY_COLUMNS, "bytes", "first_received_ns", "last_received_ns", "conversation")
ARRIVAL_COLUMNS = ("project_id", "job", "received_ns", "trace_id", "minute", "bytes", "waiting")

# Times are clamped to 2001 and 2100, so that a broken clock makes no stray partitions.
FIRST_MINUTE, LAST_MINUTE = 978_307_200, 4_102_444_800
ROW_OVERHEAD_BYTES = 200
MAX_KEY_LENGTH = 128
PASSAGE_MISSING = "Part of its prompt is missing from the store, so that attribute is shown as null."

Row = Sequence[Any]


class SpanDetails(msgspec.Struct, omit_defaults=True, gc=False):
    events: list[SpanEvent] = []
    links: list[Link] = []
    warnings: list[str] = []
    remote_parent: bool = False


_NOTHING_TAKEN = Taken()
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode
_decode_details = msgspec.json.Decoder(SpanDetails).decode
_decode_resource = lru_cache(maxsize=256)(_decode)
_decode_counts = lru_cache(maxsize=256)(_decode)


@dataclass(slots=True)
class Batch:
    records: list[Row] = field(default_factory=list)
    index: list[Row] = field(default_factory=list)
    arrivals: list[Row] = field(default_factory=list)
    passages: dict[int, dict[Place, bytes]] = field(default_factory=dict)  # For each project.
    size: int = 0

    def extend(self, other: "Batch") -> None:
        self.records += other.records
        self.index += other.index
        self.arrivals += other.arrivals
        for project_id, contents in other.passages.items():
            self.passages.setdefault(project_id, {}).update(contents)
        self.size += other.size


def minute_of(time_ns: int) -> int:
    seconds = time_ns // 60_000_000_000 * 60
    return FIRST_MINUTE if seconds < FIRST_MINUTE else LAST_MINUTE if seconds > LAST_MINUTE else seconds


def linked_traces(record: Span | Event) -> list[str]:
    """The other traces that a record names."""
    named = [record.attributes.get(UPSTREAM_TRACE_KEY)]
    if isinstance(record, Span) and (record.links or record.events):
        named += [link.trace_id for link in record.links]
        named += [event.attributes.get(UPSTREAM_TRACE_KEY) for event in record.events]
    elif not named[0]:
        return []
    return [key.lower() for key in named if isinstance(key, str) and len(key) == 32 and key != record.trace_id]


def conversations(records: Iterable[Span | Event]) -> set[str]:
    return {name[:MAX_KEY_LENGTH] for name in CONVERSATION.in_keys([record.attributes for record in records])}


def to_batch(project_id: int, records: Records, received_ns: int, imported: bool) -> Batch:
    batch = Batch()
    resources: dict[int, str] = {}
    cutters: dict[int, Cutter] = defaultdict(Cutter)
    groups: dict[tuple[str, int], list[Span | Event]] = defaultdict(list)
    for span in records.spans:
        groups[span.trace_id, minute_of(span.start_ns)].append(span)
    for event in records.events:
        groups[event.trace_id, minute_of(event.time_ns)].append(event)

    for (trace_id, minute), group in groups.items():
        head = (project_id, minute, received_ns, imported)
        named = conversations(group)
        keys = {(conversation, "conversation") for conversation in named}
        rows, cutter, size = [], cutters[hour_of(minute)], len(group) * ROW_OVERHEAD_BYTES
        for record in group:
            if (resource := resources.get(id(record.resource))) is None:
                resource = resources[id(record.resource)] = _encode(record.resource).decode()
            rows.append(row := to_row(record, resource, cutter))
            size += len(row[ATTRIBUTES]) + len(row[DETAILS]) + row[PASSAGE_BYTES]
            if row[DETAILS] or UPSTREAM_TRACE_KEY in record.attributes:
                keys.update((linked, "link") for linked in linked_traces(record))
        start_ns = min(map(itemgetter(START), rows))
        batch.records += map(head.__add__, rows)
        hints = received_ns, received_ns, max(named, default="")
        batch.index.append((project_id, trace_id, "self", trace_id, minute, start_ns, size, *hints))
        batch.index += [(project_id, key, relation, trace_id, minute, start_ns, 0, 0, 0, "") for key, relation in keys]
        batch.arrivals.append((project_id, "", received_ns, trace_id, minute, size, 1))
        batch.size += size
    if contents := {(hour, key): text for hour, cutter in cutters.items() for key, text in cutter.contents.items()}:
        batch.passages[project_id] = contents
    return batch


def to_row(record: Span | Event, resource: str, cutter: Cutter | None = None) -> tuple[Any, ...]:
    """Returns RECORD_COLUMNS. `resource` is already JSON. Without a `cutter`, prompts stay in the attributes."""
    kept, taken = record.attributes, _NOTHING_TAKEN
    if cutter and has_long_value(kept):
        kept, taken = cutter.take_out(kept)
    attributes = _encode(kept)
    if isinstance(record, Event):
        body, time_ns = b"" if record.body is None else _encode(record.body), record.time_ns
        ids = record.trace_id, record.event_id, record.span_id, ""
        return (*ids, record.name, time_ns, time_ns, 0, 0, "", "", attributes, body, resource, *taken)
    detailed = record.events or record.links or record.warnings or record.remote_parent
    return (
        record.trace_id,
        "",
        record.span_id,
        record.parent_span_id,
        record.name,
        record.start_ns,
        record.end_ns,
        record.kind,
        record.status,
        record.status_message,
        record.scope,
        attributes,
        _encode(SpanDetails(record.events, record.links, record.warnings, record.remote_parent)) if detailed else b"",
        resource,
        *taken,
    )


def passages_of(clickhouse: ClickHouse, project_id: int, rows: Iterable[Row]) -> dict[bytes, str]:
    naming = [row for row in rows if row[PASSAGE_KEYS]]
    keys = set[bytes]().union(*(split_keys(row[PASSAGE_KEYS]) for row in naming))
    return read_passages(clickhouse, project_id, list({hour_of(minute_of(row[START])) for row in naming}), list(keys))


def from_row(row: Row, passages: Mapping[bytes, str] | None = None) -> Span | Event:
    """`row` starts with RECORD_COLUMNS. Without `passages`, its prompts are null."""
    trace_id, event_id, span_id, parent, name, start, end, kind, status, message, scope = row[:ATTRIBUTES]
    attributes, details, resource = _decode(row[ATTRIBUTES]), row[DETAILS], _decode_resource(row[RESOURCE])
    whole = True
    if row[PASSAGE_KEYS]:
        whole = put_back(attributes, row[PASSAGE_KEYS], _decode_counts(row[PASSAGE_COUNTS]), passages or {})
    if event_id:
        return Event(trace_id, span_id, event_id, name, start, attributes, _decode(details or "null"), resource)
    span = Span(trace_id, span_id, parent, name, start, end, attributes, [], [], status, message, kind, resource, scope)
    if details:
        more = _decode_details(details)
        span.events, span.links, span.warnings = more.events, more.links, more.warnings
        span.remote_parent = more.remote_parent
    if not whole and passages is not None:
        span.warnings.append(PASSAGE_MISSING)
    return span
