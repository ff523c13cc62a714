"""Pages of runs and of violations."""

from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from typing import Any

from attribution.runs.queries.row_filter import RowFilter, during_parameters, in_period
from attribution.runs.queries.run_filter import RunFilter
from attribution.trace_store import clickhouse, of_project
from attribution.web.timerange import TimeRange
from ingest.json_text import from_json

FIRST_WINDOW = timedelta(minutes=10)
MOST_GROWTH = 20
MOST_SECONDS_A_WINDOW = 60
# Unknown values must be NULL or NaN, so that they sort last in both directions.
_SORT_KEYS = {
    "started_at": "run_started_at",
    "duration_ms": "duration_ms",
    "tokens": "nullIf(input_tokens + output_tokens, 0)",
    "cost": "cost",
}
NEWEST_FIRST = "-started_at"
SORTS = {
    sign + name: f"{column} {direction} NULLS LAST, run_started_at DESC, key DESC"
    for name, column in _SORT_KEYS.items()
    for sign, direction in (("-", "DESC"), ("", "ASC"))
}


@dataclass(slots=True)
class RunSummary:
    run_id: str
    trace_ids: list[str]
    started_at: datetime
    duration_ms: float | None
    workflow: str
    environment: str
    conversation_id: str
    user_id: str
    request: str
    result: str
    agents: list[str]
    verdict: str
    conclusion: str
    root_agent: str
    root_kind: str
    outcome: str
    violation_types: list[str]
    flags: list[str]
    span_count: int
    error_count: int
    input_tokens: int
    output_tokens: int
    cost: float | None


_EXPRESSIONS = {"started_at": "run_started_at", "duration_ms": "if(isNaN(duration_ms), NULL, duration_ms)"}
SUMMARY_COLUMNS = ", ".join(_EXPRESSIONS.get(field.name, field.name) for field in fields(RunSummary))


def list_runs(chosen: RunFilter, limit: int, offset: int = 0, sort: str = NEWEST_FIRST) -> list[RunSummary]:
    """Picks the page's runs first, so that wide columns are read only for those."""
    places = _places(chosen, limit, offset) if sort == NEWEST_FIRST else _sorted_places(chosen, limit, offset, sort)
    if not places:
        return []
    found = clickhouse().rows(
        f"""SELECT {SUMMARY_COLUMNS} FROM {of_project("runs FINAL")} AND (run_started_at, key) IN (
            WITH arrayJoin({{places:Array(Tuple(Int64, UInt64))}}) AS place
            SELECT fromUnixTimestamp64Nano(place.1, 'UTC'), place.2
        ) ORDER BY {SORTS[sort]}""",
        {"project": chosen.project_id, "places": places},
    )
    return [RunSummary(*row) for row in found]


def _places(chosen: RunFilter, limit: int, offset: int) -> list[tuple[int, int]]:
    """The start and key of each run on the page. Searches growing windows, newest first, to stop early."""
    newest = newest_run_at(chosen.project_id, chosen.during)
    if newest is None:
        return []
    places: list[tuple[int, int]] = []
    end, reach, seen = chosen.during.end, FIRST_WINDOW, 0
    while len(places) < limit and end > chosen.during.start:
        start = max(newest - reach, chosen.during.start)
        rows, parameters = replace(chosen, during=TimeRange(start, end)).rows()
        skipped, wanted = max(offset - seen, 0), limit - len(places)
        ((count, found),) = clickhouse().rows(
            f"""SELECT count(), arraySlice(arrayPartialReverseSort(
                {skipped + wanted:d}, groupArray((toUnixTimestamp64Nano(run_started_at), key))
            ), {skipped + 1:d}, {wanted:d}) FROM {rows} SETTINGS max_execution_time = {MOST_SECONDS_A_WINDOW}""",
            parameters,
        )
        places += found
        end, seen = start, seen + count
        # Size the next window by the rate of matches so far, with a margin.
        reach *= min(max(1.3 * (offset + limit) / seen, 2), MOST_GROWTH) if seen else MOST_GROWTH
    return places


def _sorted_places(chosen: RunFilter, limit: int, offset: int, sort: str) -> list[tuple[int, int]]:
    rows, parameters = chosen.rows()
    found = clickhouse().rows(
        f"""SELECT toUnixTimestamp64Nano(run_started_at), key FROM {rows}
        ORDER BY {SORTS[sort]} LIMIT {limit:d} OFFSET {offset:d}""",
        parameters,
    )
    return [(started_ns, key) for started_ns, key in found]


def newest_run_at(project_id: int, during: TimeRange) -> datetime | None:
    rows = clickhouse().rows(
        f"SELECT run_started_at FROM {in_period('runs')} ORDER BY project_id DESC, run_started_at DESC LIMIT 1",
        during_parameters(project_id, during),
    )
    return rows[0][0] if rows else None


def oldest_run_at(project_id: int, environment: str = "") -> datetime | None:
    runs = of_project("runs", "environment = {env:String}" if environment else "true")
    rows = clickhouse().rows(
        f"SELECT run_started_at FROM {runs} ORDER BY project_id, run_started_at LIMIT 1",
        {"project": project_id, "env": environment},
    )
    return rows[0][0] if rows else None


def list_violations(scope: RowFilter, equal: dict[str, str], limit: int, offset: int = 0) -> list[dict[str, Any]]:
    """`equal` maps columns of `violations` to the values that they must have."""
    violations, parameters = scope.rows("violations", **equal)
    rows = clickhouse().rows(
        f"""SELECT document, run_id FROM {violations}
        ORDER BY occurred_at DESC, key DESC LIMIT {limit:d} OFFSET {offset:d}""",
        parameters,
    )
    return [from_json(document) | {"run_id": run_id} for document, run_id in rows]
