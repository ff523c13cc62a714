"""Turns counted by the versions that they ran on."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from attribution.analysis.compliance import DECIDED
from attribution.analysis.lineage.combinations import DIMENSIONS, read_combination, read_upstream
from attribution.analysis.lineage.flows import Flow
from attribution.analysis.lineage.timelines import Traffic
from attribution.runs.queries.row_filter import RowFilter
from attribution.runs.queries.run_filter import UNPRICED
from attribution.trace_store import clickhouse
from ingest.json_text import json_text

MAX_ROWS = 50_000
MAX_FLOWS = 3000
TALLY = """count() AS turns, countIf(violated) AS violations, min(started_at) AS first_at, max(started_at) AS last_at,
    countIf(checked >= 0) AS judged, countIf(violated AND checked >= 0) AS broken"""


def traffic(scope: RowFilter, workers: list[str] | None = None) -> tuple[dict[str, list[Traffic]], datetime | None]:
    """By worker, and since when, if earlier rows did not fit. A bucket is its place in `scope.during.buckets`."""
    turns, parameters = scope.rows("turn_values") if workers is None else scope.rows("turn_values", worker=workers)
    width = scope.during.bucket_seconds
    rows = clickhouse().rows(
        f"""SELECT worker, combination, intDiv(toInt64(started_at), {width}) AS bucket, {TALLY}
        FROM {turns} GROUP BY ALL ORDER BY bucket DESC LIMIT {MAX_ROWS + 1}""",
        parameters,
    )
    found, first, since = defaultdict(list), scope.during.start_ns // 10**9 // width, None
    if len(rows) > MAX_ROWS:
        # Part of a bucket would give wrong shares.
        rows = [row for row in rows if row[2] > rows[-1][2]] or rows
        since = scope.during.clipped_buckets[rows[-1][2] - first].start
    for worker, combination, bucket, *tally in rows:
        found[worker].append(Traffic(read_combination(combination), bucket - first, *tally))
    return dict(found), since


def worker_names(scope: RowFilter) -> list[str]:
    turns, parameters = scope.rows("turn_values")
    return [worker for (worker,) in clickhouse().rows(f"SELECT DISTINCT worker FROM {turns}", parameters)]


def flows_around(scope: RowFilter, worker: str) -> list[Flow]:
    """The worker's own flows, then those that it fed, then the rest, so that busier workers cannot crowd it out."""
    turns, parameters = scope.rows("turn_values")
    return _flows(
        f"""SELECT worker, combination, upstream, {TALLY} FROM {turns} GROUP BY ALL
        ORDER BY worker != {{centre:String}}, position(upstream, {{feeding:String}}) = 0, turns DESC""",
        parameters | {"centre": worker, "feeding": json_text([worker, True]).removesuffix("]")},
    )


def schema_flows(scope: RowFilter, consumers: list[str]) -> list[Flow]:
    """One flow for each consumer and its feeders' schemas, so that other versions cannot use up the limit."""
    turns, parameters = scope.rows("turn_values", worker=consumers)
    feeders = "arrayFilter(one -> one.2, JSONExtract(upstream, 'Array(Tuple(String, Bool, Array(String)))'))"
    return _flows(
        f"""SELECT worker, '[]', any(upstream), sum(turns), sum(violations), min(first_at), max(last_at),
            sum(judged), sum(broken)
        FROM (SELECT worker, upstream, {TALLY} FROM {turns} GROUP BY ALL)
        GROUP BY worker, arrayMap(one -> (one.1, one.3[{DIMENSIONS.index("schema_version") + 1}]), {feeders})
        ORDER BY sum(turns) DESC""",
        parameters,
    )


def _flows(query: str, parameters: dict[str, Any]) -> list[Flow]:
    return [
        Flow(worker, read_combination(own), tuple(one for one in read_upstream(upstream) if one.feeds), *tally)
        for worker, own, upstream, *tally in clickhouse().rows(f"{query} LIMIT {MAX_FLOWS}", parameters)
    ]


def version_totals(scope: RowFilter, worker: str, dimension: str, versions: list[str]) -> dict[str, dict[str, Any]]:
    """Counts and costs of the worker's turns, keyed by version. An outcome counts once for each run."""
    column = DIMENSIONS[DIMENSIONS.index(dimension)]
    turns, parameters = scope.rows("turns", worker=worker)
    is_checked = f"""match(checks, ':"({"|".join(sorted(DECIDED))})"')"""
    rows = clickhouse().dicts(
        f"""SELECT {column} AS version, count() AS turns, countIf(violated) AS violations,
            countIf(failed) AS failures, countIf({is_checked}) AS checked,
            countIf(violated AND {is_checked}) AS checked_violations,
            uniqExactIf(run_id, run_outcome = 'good') AS good, uniqExactIf(run_id, run_outcome = 'bad') AS bad,
            count(cost) AS priced, countIf({UNPRICED}) AS unpriced,
            avg(cost) AS mean_cost, stddevSamp(cost) AS cost_deviation
        FROM {turns} AND {column} IN {{versions:Array(String)}} GROUP BY version""",
        parameters | {"versions": versions},
    )
    return {row["version"]: row for row in rows}
