"""The queue of traces that wait for a digest."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from itertools import islice

from ingest.store.client import ClickHouse
from ingest.store.rows import ARRIVAL_COLUMNS

# A trace that never goes quiet is digested anyway after this many quiet periods.
LONGEST_WAIT_IN_QUIET_PERIODS = 4
# An arrival this far in the future came before the clock was set back, so it is due now.
CLOCK_TOLERANCE_NS = 5 * 10**9
BATCH_TRACES = 5000
BATCH_BYTES = 112 * 2**20
SMALL_TRACES, SMALL_BYTES = 200, 8 * 2**20
# The size assumed for a requeued trace, whose real size is unknown.
ASSUMED_TRACE_BYTES = 100_000

WAITING = """
SELECT project_id, job, received_ns, trace_id, max(minute) AS minute, max(bytes) AS bytes, sum(waiting) AS times
FROM arrivals GROUP BY project_id, job, received_ns, trace_id HAVING times > 0
"""


@dataclass(slots=True)
class DueTrace:
    trace_id: str
    arrivals: list[tuple[str, int, int]]  # Job, time and count of each arrival, so that only these are dequeued.
    size: int


def waiting_projects(clickhouse: ClickHouse) -> list[int]:
    return [project_id for (project_id,) in clickhouse.poll("arrivals", f"SELECT DISTINCT project_id FROM ({WAITING})")]


def count_waiting(clickhouse: ClickHouse, project_id: int, job: str | None = None) -> int:
    [(count,)] = clickhouse.poll(
        "arrivals",
        f"""SELECT uniqExact(trace_id) FROM ({WAITING})
        WHERE project_id = {{project:UInt32}} AND ({{every_job:Bool}} OR job = {{job:String}})""",
        {"project": project_id, "every_job": job is None, "job": job or ""},
    )
    return int(count)


def due_traces(
    clickhouse: ClickHouse,
    project_id: int,
    now_ns: int,
    quiet_seconds: float,
    small: bool = False,
    taken: Set[str] = frozenset(),
) -> list[DueTrace]:
    """The next batch: live traces before history, and in storage order so that they are read in one sweep."""
    most, room = (min(SMALL_TRACES, BATCH_TRACES), SMALL_BYTES) if small else (BATCH_TRACES, BATCH_BYTES)
    quiet_ns = int(quiet_seconds * 1e9)
    rows = clickhouse.rows(
        f"""SELECT trace_id, groupArray((job, received_ns, times)), sum(bytes) FROM ({WAITING})
        WHERE project_id = {{project:UInt32}} GROUP BY trace_id
        HAVING max(received_ns) <= {{quiet_since:UInt64}} OR min(received_ns) <= {{overdue_since:UInt64}}
            OR max(received_ns) > {{not_after:UInt64}}
        ORDER BY min(job) != '', max(minute) < {{live_since:UInt32}}, min(minute), trace_id
        LIMIT {most + len(taken):d}""",
        {
            "project": project_id,
            "quiet_since": now_ns - quiet_ns,
            "overdue_since": now_ns - LONGEST_WAIT_IN_QUIET_PERIODS * quiet_ns,
            "not_after": now_ns + CLOCK_TOLERANCE_NS,
            "live_since": now_ns // 10**9 - 600,
        },
    )
    due = []
    for trace_id, arrivals, size in islice((row for row in rows if row[0] not in taken), most):
        due.append(DueTrace(trace_id, arrivals, size))
        if (room := room - size) <= 0:
            break
    return due


def fills_small_batch(traces: Sequence[DueTrace]) -> bool:
    return len(traces) >= SMALL_TRACES or sum(trace.size for trace in traces) >= SMALL_BYTES


def mark_digested(clickhouse: ClickHouse, project_id: int, traces: Sequence[DueTrace]) -> None:
    rows = [
        (project_id, job, received_ns, trace.trace_id, 0, 0, -times)
        for trace in traces
        for job, received_ns, times in trace.arrivals
    ]
    clickhouse.insert("arrivals", ARRIVAL_COLUMNS, rows)


def queue_again(clickhouse: ClickHouse, project_id: int, job: str, selection: str, **parameters: object) -> int:
    """Queues the `trace_id` and `minute` rows that `selection` gives. Returns how many traces now wait for the job."""
    clickhouse.command(
        f"""INSERT INTO arrivals ({", ".join(ARRIVAL_COLUMNS)})
        SELECT {{project:UInt32}}, {{job:String}}, toUnixTimestamp64Nano(now64(9)), trace_id, min(minute),
            {ASSUMED_TRACE_BYTES}, 1
        FROM ({selection}) GROUP BY trace_id""",
        {**parameters, "project": project_id, "job": job},
    )
    return count_waiting(clickhouse, project_id, job)


def queue_traces(clickhouse: ClickHouse, project_id: int, job: str, trace_ids: Sequence[str]) -> None:
    selection = """SELECT trace_id, minute FROM trace_index
        WHERE project_id = {project:UInt32} AND key IN {ids:Array(String)} AND relation = 'self'"""
    for start in range(0, len(trace_ids), BATCH_TRACES):
        queue_again(clickhouse, project_id, job, selection, ids=trace_ids[start : start + BATCH_TRACES])
