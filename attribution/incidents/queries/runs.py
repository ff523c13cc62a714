"""An incident's runs, listed and summed up."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any, Literal

from attribution.incidents.queries.incident_rows import CURRENT, IncidentRows
from attribution.runs.queries.row_filter import ticks
from attribution.trace_store import clickhouse
from attribution.web.timerange import TimeRange

SAMPLED_TIMES = 1000


@dataclass(frozen=True, slots=True)
class AffectedRun:
    run_id: str
    run_started_at: datetime
    workflow: str
    reason: str
    bad: bool
    user_id: str
    conversation_id: str
    versions: list[str]
    imported: bool
    digested_ns: int


COLUMNS = ", ".join(field.name for field in fields(AffectedRun))


def affected_runs(chosen: IncidentRows, limit: int, offset: int = 0) -> list[AffectedRun]:
    """Newest first."""
    return _runs(chosen, "run_started_at DESC, key", limit, offset)


def typical_runs(chosen: IncidentRows, since: datetime, limit: int) -> list[AffectedRun]:
    """Prefers runs that are current, have a trace, name the commonest field and ended badly, in that order."""
    timely = f"({CURRENT} AND run_started_at >= {{since:DateTime64(6)}})"
    commonest = f"(SELECT field FROM {chosen.rows} GROUP BY field ORDER BY countIf({timely}) DESC, field LIMIT 1)"
    order = f"{timely} DESC, sampled DESC, field IN {commonest} DESC, bad DESC, run_started_at DESC, key"
    return _runs(replace(chosen, parameters=chosen.parameters | {"since": ticks(since)}), order, limit)


def start_times(chosen: IncidentRows) -> Sequence[tuple[int, float]]:
    """(How many began earlier, seconds) for the first runs since the last fix, the last, and some in between."""
    places: list[tuple[int, float]] = clickhouse().value(
        f"""SELECT arrayFilter(
            place -> place.1 < {SAMPLED_TIMES} OR place.1 % (intDiv(runs, {SAMPLED_TIMES}) + 1) = 0
                OR place.1 = runs - 1,
            arrayZip(range(runs), times)
        ) FROM (
            SELECT count() AS runs, arraySort(groupArray(toUnixTimestamp64Milli(run_started_at) / 1000)) AS times
            FROM {chosen.rows} WHERE {CURRENT}
        )""",
        chosen.parameters,
    )
    return places


def _runs(chosen: IncidentRows, order: str, limit: int, offset: int = 0) -> list[AffectedRun]:
    # Sorting on narrow columns first spares reading the text of every row.
    rows = clickhouse().rows(
        f"""SELECT toUnixTimestamp64Nano(run_started_at), key FROM {chosen.rows}
        ORDER BY {order} LIMIT {offset:d}, {limit:d}""",
        chosen.parameters,
    )
    if not rows:
        return []
    starts = [start for start, _ in rows]
    found = clickhouse().rows(
        f"""SELECT key, {COLUMNS} FROM {chosen.rows} WHERE key IN {{keys:Array(UInt64)}}
            AND run_started_at BETWEEN fromUnixTimestamp64Nano({{first:Int64}})
            AND fromUnixTimestamp64Nano({{last:Int64}})""",
        chosen.parameters | {"keys": [key for _, key in rows], "first": min(starts), "last": max(starts)},
    )
    by_key = {row[0]: AffectedRun(*row[1:]) for row in found}
    return [by_key[key] for _, key in rows if key in by_key]


def export_rows(chosen: IncidentRows) -> Sequence[Sequence[object]]:
    return clickhouse().rows(
        f"""SELECT run_id, formatDateTime(run_started_at, '%FT%TZ'), environment, workflow, user_id, conversation_id,
            if(bad, 'yes', 'no'), arrayStringConcat(versions, ', '), reason
        FROM {chosen.rows} ORDER BY run_started_at DESC, key""",
        chosen.parameters,
    )


EXPORT_HEADER = (
    *("run_id", "started_at", "environment", "workflow", "user_id", "conversation_id"),
    *("bad_outcome", "versions", "cause"),
)


@dataclass(frozen=True, slots=True)
class Reach:
    runs: int
    users: int
    stragglers: int
    downstream: list[tuple[str, int]]
    fields: list[tuple[str, int]]


def reach(chosen: IncidentRows) -> Reach:
    runs, users, stragglers, downstream, named = clickhouse().rows(
        f"""SELECT count(), uniqExactIf(xxh3(user_id), user_id != ''), countIf(NOT {CURRENT}),
            sumMap(CAST(downstream, 'Array(String)'), arrayWithConstant(length(downstream), toUInt64(1))),
            sumMapIf([CAST(field, 'String')], [toUInt64(1)], field != '')
        FROM {chosen.rows}""",
        chosen.parameters,
    )[0]
    return Reach(runs, users, stragglers, _commonest(downstream), _commonest(named))


def _commonest(counted: tuple[list[str], list[int]]) -> list[tuple[str, int]]:
    return sorted(zip(*counted, strict=True), key=lambda pair: -pair[1])[:8]


def findings(chosen: IncidentRows) -> Sequence[Sequence[str]]:
    """Each worker, field and kind that could be called not a fault."""
    return clickhouse().rows(
        f"SELECT DISTINCT worker, field, kind FROM {chosen.causes} AND contract = ''",
        chosen.parameters,
    )


def by_bucket(chosen: IncidentRows, during: TimeRange, of: Literal["incident", "population"]) -> list[int]:
    rows, time = chosen.population
    rows = rows if of == "population" else f"{chosen.rows} WHERE true"
    return count_by_bucket(rows, time, chosen.parameters, during)


def count_by_bucket(rows: str, time: str, parameters: dict[str, Any], during: TimeRange) -> list[int]:
    """One count for each of `during.buckets`."""
    buckets, width = during.buckets, during.bucket_seconds
    found = clickhouse().rows(
        f"""SELECT intDiv(toUInt32({time}), {width:d}) AS slot, count() FROM {rows}
            AND {time} >= {{since:DateTime64(6)}} AND {time} < {{until:DateTime64(6)}} GROUP BY slot""",
        parameters | {"since": ticks(during.start), "until": ticks(during.end)},
    )
    counts = {slot: count for slot, count in found}  # noqa: C416
    return [counts.get(bucket.start_ns // 10**9 // width, 0) for bucket in buckets]
