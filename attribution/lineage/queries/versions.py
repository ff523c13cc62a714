"""Turns counted by the versions that they ran on."""

from collections import defaultdict
from typing import Any

from attribution.analysis.compliance import DECIDED
from attribution.analysis.lineage.combinations import DIMENSIONS, read_combination, read_upstream
from attribution.analysis.lineage.flows import Flow
from attribution.analysis.lineage.timelines import Traffic
from attribution.runs.queries.row_filter import RowFilter
from attribution.runs.queries.run_filter import UNPRICED
from attribution.trace_store import clickhouse

MAX_ROWS = 50_000
MAX_FLOWS = 3000
TALLY = "count(), countIf(violated), min(started_at), max(started_at)"


def _turn_values(scope: RowFilter, workers: list[str] | None) -> tuple[str, dict[str, Any]]:
    return scope.rows("turn_values") if workers is None else scope.rows("turn_values", worker=workers)


def traffic(scope: RowFilter, workers: list[str] | None = None) -> dict[str, list[Traffic]]:
    """By worker. A bucket is named by its place in `scope.during.buckets`."""
    turns, parameters = _turn_values(scope, workers)
    width = scope.during.bucket_seconds
    rows = clickhouse().rows(
        f"""SELECT worker, combination, intDiv(toInt64(started_at), {width}) AS bucket, {TALLY}
        FROM {turns} GROUP BY ALL ORDER BY bucket DESC LIMIT {MAX_ROWS}""",
        parameters,
    )
    found, first = defaultdict(list), scope.during.start_ns // 10**9 // width
    for worker, combination, bucket, *tally in rows:
        found[worker].append(Traffic(read_combination(combination), bucket - first, *tally))
    return dict(found)


def worker_names(scope: RowFilter) -> list[str]:
    turns, parameters = scope.rows("turn_values")
    return [worker for (worker,) in clickhouse().rows(f"SELECT DISTINCT worker FROM {turns}", parameters)]


def flows(scope: RowFilter, workers: list[str] | None = None) -> list[Flow]:
    """Busiest first."""
    turns, parameters = _turn_values(scope, workers)
    rows = clickhouse().rows(
        f"""SELECT worker, combination, upstream, {TALLY} FROM {turns}
        GROUP BY ALL ORDER BY count() DESC LIMIT {MAX_FLOWS}""",
        parameters,
    )
    return [
        Flow(worker, read_combination(own), tuple(other for other in read_upstream(upstream) if other.feeds), *tally)
        for worker, own, upstream, *tally in rows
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
