"""What the index knows about conversations. An id is indexed by its first `MAX_KEY_LENGTH` characters."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ingest.store.arrivals import WAITING, queue_traces
from ingest.store.client import ClickHouse
from ingest.store.rows import MAX_KEY_LENGTH
from ingest.store.traces import VERSION_HASH_BITS, Location

# The job of traces that are digested again only because an earlier run of their conversation changed.
FOLLOWING_JOB = "conversation"

# Relations in `trace_index`: from a conversation to all its traces, and to its runs with each mark.
EVERY, LEANS, CARRIES = "conversation", "leans", "carries"

_OF_KEYS = "trace_index PREWHERE key IN {keys:Array(String)} WHERE project_id = {project:UInt32}"
_ENTRIES = f"{_OF_KEYS} AND relation = '{EVERY}'"
_GIVEN_START = "transform(key, {keys:Array(String)}, {starts:Array(UInt64)}, toUInt64(0))"
_NOT_WAITING = f"trace_id NOT IN (SELECT trace_id FROM ({WAITING}) WHERE project_id = {{project:UInt32}})"


def first_traces(clickhouse: ClickHouse, project_id: int, starts: Mapping[str, int], most: int) -> dict[str, list[str]]:
    """Each conversation's first `most` traces, in order.

    A conversation may be left out if that many traces began before its time in `starts`.
    """
    if not starts:
        return {}
    # Nearly all conversations are short, and one bounded read then holds all of their entries.
    room = most * (len(starts) + 8)
    entries = clickhouse.rows(
        f"SELECT start_ns, trace_id, key FROM {_ENTRIES} LIMIT {room} SETTINGS max_threads = 1",
        _parameters(project_id, starts),
    )
    if len(entries) == room:
        starts = begun_lately(clickhouse, project_id, starts, most)
        entries = clickhouse.rows(
            f"""SELECT min(start_ns) AS start, trace_id, key FROM {_ENTRIES}
            GROUP BY key, trace_id ORDER BY start, trace_id LIMIT {most} BY key""",
            _parameters(project_id, starts),
        )
    found: dict[str, list[str]] = {key: [] for key in starts}
    for _, trace_id, key in sorted(map(tuple, entries)):
        found[key].append(trace_id)
    return {key: list(dict.fromkeys(trace_ids))[:most] for key, trace_ids in found.items()}


def following_traces(
    clickhouse: ClickHouse,
    project_id: int,
    starts: Mapping[str, int],
    most: int,
    others: Collection[str],
    counted: str = "1",
    relation: str = EVERY,
) -> list[str]:
    """Among each conversation's first `most` traces, not counting `others`, those at or after its time in `starts`."""
    counted, more = f"{counted} AND trace_id NOT IN {{others:Array(String)}}", {"others": list(others)}
    if not (starts := begun_lately(clickhouse, project_id, starts, most, counted, **more)):
        return []
    rows = clickhouse.rows(
        f"""SELECT DISTINCT trace_id FROM (
            SELECT key, trace_id, max(start_ns) AS last_start FROM {_OF_KEYS} AND relation = '{relation}' AND {counted}
            GROUP BY key, trace_id ORDER BY min(start_ns), trace_id LIMIT {most} BY key
        ) WHERE last_start >= {_GIVEN_START}""",
        _parameters(project_id, starts) | more,
    )
    return [trace_id for (trace_id,) in rows]


def queue_following(
    clickhouse: ClickHouse,
    project_id: int,
    starts: Mapping[str, int],
    most: int,
    others: Collection[str],
    relation: str,
) -> None:
    """Queued traces do not count towards `most`, since a burst of early ones would crowd out the digested ones."""
    following = following_traces(clickhouse, project_id, starts, most, others, _NOT_WAITING, relation)
    queue_traces(clickhouse, project_id, FOLLOWING_JOB, following)


class Marks(NamedTuple):
    """By conversation, when the first run marked `carries` and the last run marked `leans` began."""

    first_carrying: dict[str, int]
    last_leaning: dict[str, int]


def conversation_marks(clickhouse: ClickHouse, project_id: int, keys: Collection[str]) -> Marks:
    marks = Marks({}, {})
    sql = f"""SELECT key, relation, min(start_ns), max(start_ns) FROM {_OF_KEYS}
        AND relation IN ('{CARRIES}', '{LEANS}') GROUP BY key, relation"""
    for key, relation, first, last in clickhouse.rows(sql, {"project": project_id, "keys": list(keys)}) if keys else ():
        if relation == CARRIES:
            marks.first_carrying[key] = first
        else:
            marks.last_leaning[key] = last
    return marks


def begun_lately(
    clickhouse: ClickHouse, project_id: int, starts: Mapping[str, int], most: int, counted: str = "1", **more: object
) -> dict[str, int]:
    """Drops conversations that had `most` traces before their start. Reads few rows, even of a huge conversation."""
    if not starts:
        return {}
    crowded = clickhouse.rows(
        f"""SELECT key FROM (
            SELECT key, trace_id FROM {_ENTRIES} AND start_ns < {_GIVEN_START} AND {counted}
            LIMIT {most * (len(starts) + 8)}
        ) GROUP BY key HAVING uniqExact(trace_id) >= {most}""",
        _parameters(project_id, starts) | more,
    )
    return {key: starts[key] for key in starts.keys() - {key for (key,) in crowded}}


def _parameters(project_id: int, starts: Mapping[str, int]) -> dict[str, object]:
    return {"project": project_id, "keys": list(starts), "starts": list(starts.values())}


def latest_trace(clickhouse: ClickHouse, project_id: int, conversation_ids: Collection[str]) -> str | None:
    rows = clickhouse.rows(
        f"SELECT trace_id FROM {_ENTRIES} GROUP BY trace_id ORDER BY min(start_ns) DESC, trace_id DESC LIMIT 1",
        {"project": project_id, "keys": [name[:MAX_KEY_LENGTH] for name in conversation_ids]},
    )
    return rows[0][0] if rows else None


def conversation_starts(clickhouse: ClickHouse, project_id: int, trace_ids: Collection[str]) -> dict[str, int]:
    """When the earliest of these traces began in each of their conversations. Scans the project's whole index."""
    rows = clickhouse.rows(
        """SELECT key, min(start_ns) FROM trace_index
        WHERE project_id = {project:UInt32} AND relation = 'conversation' AND trace_id IN {ids:Array(String)}
        GROUP BY key""",
        {"project": project_id, "ids": list(trace_ids)},
    )
    return dict(map(tuple, rows))


def distinct_sizes(clickhouse: ClickHouse, project_id: int, locations: Mapping[str, Location]) -> dict[str, int]:
    """The bytes of each trace, with each record counted once. It reads no content."""
    places = [(minute, trace_id) for trace_id, location in locations.items() for minute in location.minutes]
    rows = clickhouse.rows(
        f"""SELECT trace_id, sum(size) FROM (
            SELECT trace_id, bitShiftRight(max(version), {VERSION_HASH_BITS}) AS size FROM records
            WHERE project_id = {{project:UInt32}} AND (minute, trace_id) IN {{places:Array(Tuple(DateTime, String))}}
            GROUP BY trace_id, event_id, span_id
        ) GROUP BY trace_id""",
        {"project": project_id, "places": places},
    )
    return dict(map(tuple, rows))
