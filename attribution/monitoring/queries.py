from collections.abc import Sequence
from typing import Any

from attribution.trace_store import clickhouse, of_project
from ingest.store.arrivals import WAITING

WINDOW_SECONDS = {"5m": 300, "1h": 3600, "24h": 86_400}
# Reported violations may name any contract, and each name is a series that Prometheus must keep.
MAX_GROUPS = 2000
# The label value of the group that holds the rest, so that sums stay true.
OTHERS = "(others)"


def recent_violations(project_id: int) -> Sequence[Sequence[Any]]:
    return _recent("violations", "occurred_at", "environment, contract_id, worker, violation_type", project_id)


def recent_runs(project_id: int) -> Sequence[Sequence[Any]]:
    return _recent("runs", "run_started_at", "environment, workflow, verdict", project_id)


def backlog(project_id: int) -> Sequence[Any]:
    """How many traces wait for a digest, and the seconds since the first of them arrived."""
    return clickhouse().rows(
        f"""SELECT uniqExact(trace_id) AS traces, if(traces > 0, toFloat64(now64(3)) - min(received_ns) / 1e9, 0)
        FROM {of_project(f"({WAITING})")}""",
        {"project": project_id},
    )[0]


def _recent(table: str, time: str, groups: str, project_id: int) -> Sequence[Sequence[Any]]:
    """Each row is a group's values, then its count in each window."""
    counts = ", ".join(f"countIf({time} > now64() - {seconds})" for seconds in WINDOW_SECONDS.values())
    recent = of_project(f"{table} FINAL", f"{time} > now64() - {max(WINDOW_SECONDS.values())}")
    largest = clickhouse().rows(
        f"SELECT {groups}, [{counts}] FROM {recent} GROUP BY {groups} ORDER BY count() DESC LIMIT {MAX_GROUPS}",
        {"project": project_id},
    )
    if len(largest) < MAX_GROUPS:
        return largest
    totals = clickhouse().value(f"SELECT [{counts}] FROM {recent}", {"project": project_id})
    rest = [max(total - sum(row[-1][index] for row in largest), 0) for index, total in enumerate(totals)]
    return [*largest, [*[OTHERS] * (len(largest[0]) - 1), rest]]
