from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from attribution.runs.queries.row_filter import RowFilter
from attribution.trace_store import clickhouse, of_project

MOST_SUBTASKS = 20
_BUCKET = "intDiv(toUInt32(run_started_at), {width:UInt32}) * {width:UInt32}"
_WAIT = of_project("waits FINAL", "run_id = {run:String} AND span_id = {span:String} AND task = {task:String}")


def select(scope: RowFilter, columns: str, table: str, rest: str = "", /, **exactly: str) -> list[Any]:
    rows, parameters = scope.rows(table, **exactly)
    parameters["width"] = scope.during.bucket_seconds
    return list(clickhouse().rows(f"SELECT {columns} FROM {rows} {rest}", parameters))


@dataclass(slots=True)
class FlagRow:
    run_id: str
    run_started_at: datetime
    workflow: str
    environment: str
    kind: str
    message: str
    agents: list[str]
    span_ids: list[str]
    subject: str
    reported: bool


@dataclass(slots=True)
class WaitRow:
    run_id: str
    workflow: str
    environment: str
    task: str
    agent: str
    state: str
    span_id: str
    since: datetime
    expires_at: datetime | None
    reason: str
    dealt_with_by: str


@dataclass(slots=True)
class SubtaskFault:
    subtask: str
    status: str
    runs: int
    by_bucket: dict[int, int]
    by_agent: dict[str, int]


@dataclass(slots=True)
class Boundary:
    sender: str
    receiver: str
    arrivals: int
    duplicates: int
    p50_ms: float | None
    p95_ms: float | None

    @property
    def duplicate_rate(self) -> float:
        return self.duplicates / self.arrivals


@dataclass(slots=True)
class HandoffFigures:
    sender: str
    receiver: str
    count: int
    completeness: float | None
    redundancy: float | None
    constraints_kept: float | None
    scored: int
    failed: int


def _columns(row: Any) -> str:
    return ", ".join(field.name for field in fields(row))


def list_flags(scope: RowFilter, equal: dict[str, str], limit: int, offset: int = 0) -> list[FlagRow]:
    order = f"ORDER BY run_started_at DESC, key LIMIT {limit:d} OFFSET {offset:d}"
    return [FlagRow(*row) for row in select(scope, _columns(FlagRow), "flags", order, **equal)]


def flag_counts(scope: RowFilter) -> list[tuple[str, int, int]]:
    """Rows of (kind, bucket start in epoch seconds, count)."""
    return select(scope, f"kind, {_BUCKET} AS bucket, count()", "flags", "GROUP BY kind, bucket")


def workflow_runs(scope: RowFilter) -> dict[str, tuple[int, int]]:
    """By workflow: its runs, and those with a flag. The most flagged come first."""
    columns, rest = "workflow, count(), countIf(notEmpty(flags))", "GROUP BY workflow ORDER BY 3 DESC, 2 DESC, 1"
    return {workflow: (runs, flagged) for workflow, runs, flagged in select(scope, columns, "runs", rest)}


def subtask_faults(scope: RowFilter) -> dict[str, list[SubtaskFault]]:
    """By workflow, the most frequent first."""
    rows = select(
        scope,
        f"""workflow, subtask, status, count() AS runs, sumMap([{_BUCKET}], [1]),
        sumMap(CAST(agents, 'Array(String)'), arrayWithConstant(length(agents), 1))""",
        "subtask_faults",
        f"GROUP BY workflow, subtask, status ORDER BY runs DESC, 1, 2, 3 LIMIT {MOST_SUBTASKS} BY workflow",
    )
    found: dict[str, list[SubtaskFault]] = {}
    for workflow, subtask, status, runs, buckets, agents in rows:
        by_agent = dict(sorted(zip(*agents, strict=True), key=lambda pair: -pair[1]))
        fault = SubtaskFault(subtask, status, runs, dict(zip(*buckets, strict=True)), by_agent)
        found.setdefault(workflow, []).append(fault)
    return found


def boundaries(scope: RowFilter) -> list[Boundary]:
    rows = select(
        scope,
        """sender, receiver, sum(arrivals), sum(duplicates), sum(length(delays_ms)),
        quantilesBFloat16Array(0.5, 0.95)(delays_ms)""",
        "deliveries",
        "GROUP BY sender, receiver ORDER BY 4 DESC, 3 DESC, 1, 2",
    )
    return [Boundary(*row, *(delays if timed else (None, None))) for *row, timed, delays in rows]


def handoff_figures(scope: RowFilter) -> list[HandoffFigures]:
    rows = select(
        scope,
        """sender, receiver, count(), avg(completeness), avg(redundancy), avg(constraints_kept),
        count(passed), countIf(ifNull(NOT passed, false))""",
        "handoffs",
        "GROUP BY sender, receiver ORDER BY 8 DESC, 3 DESC, 1, 2",
    )
    return [HandoffFigures(*row) for row in rows]


def list_waits(scope: RowFilter, equal: dict[str, str], dealt_with: bool, limit: int, offset: int = 0) -> list[WaitRow]:
    """Open ones oldest first, and those dealt with newest first."""
    test, order = ("notEmpty", "DESC") if dealt_with else ("empty", "ASC")
    rest = f"AND {test}(dealt_with_by) ORDER BY since {order}, key LIMIT {limit:d} OFFSET {offset:d}"
    return [WaitRow(*row) for row in select(scope, _columns(WaitRow), "waits", rest, **equal)]


def wait_counts(scope: RowFilter) -> list[tuple[str, bool, int, int]]:
    """Rows of (state, is dealt with, tasks, expired tasks)."""
    columns = "state, notEmpty(dealt_with_by) AS dealt, count(), countIf(ifNull(expires_at < now(), false))"
    return select(scope, columns, "waits", "GROUP BY state, dealt")


def has_wait(project_id: int, run_id: str, span_id: str, task: str) -> bool:
    parameters = {"project": project_id, "run": run_id, "span": span_id, "task": task}
    return bool(clickhouse().value(f"SELECT count() FROM {_WAIT}", parameters))


def set_dealt_with(project_id: int, run_id: str, span_id: str, task: str, by: str) -> None:
    """Rewrites the row one nanosecond after its digest, so that any later digest replaces it."""
    clickhouse().command(
        f"""INSERT INTO waits SELECT * REPLACE ({{by:String}} AS dealt_with_by, digested_ns + 1 AS digested_ns)
        FROM (SELECT * FROM {_WAIT})""",
        {"project": project_id, "run": run_id, "span": span_id, "task": task, "by": by},
    )
