from dataclasses import dataclass
from datetime import datetime

from attribution.maintenance.store import project_tables
from attribution.trace_store import clickhouse, of_project
from ingest.store.rows import FIRST_MINUTE

RECORDS, INDEX, DERIVED = "Spans and events", "Index and queue", "Runs, turns and findings"
KINDS = {"records": RECORDS, "passages": RECORDS, "sweeps": INDEX, "trace_index": INDEX, "arrivals": INDEX}


@dataclass(frozen=True, slots=True)
class Usage:
    """Projects share files, so a project's bytes are an estimate: its share of each table's rows."""

    project_bytes: int
    by_kind: dict[str, int]
    server_bytes: int
    oldest_record_at: datetime | None


def measure(project_id: int) -> Usage:
    stored = clickhouse().rows(f"SELECT table, sum(bytes_on_disk), sum(rows) FROM {clickhouse().parts} GROUP BY table")
    counts = " UNION ALL ".join(f"SELECT '{table}', count() FROM {of_project(table)}" for table in project_tables())
    own: dict[str, int] = {row[0]: row[1] for row in clickhouse().rows(counts, {"project": project_id})}
    by_kind = dict.fromkeys((RECORDS, DERIVED, INDEX), 0)
    for table, size, rows in stored:
        by_kind[KINDS.get(table, DERIVED)] += min(size * own.get(table, 0) // (rows or 1), size)
    oldest = clickhouse().value(
        f"SELECT minOrNull(minute) FROM {of_project('records')} AND minute > {FIRST_MINUTE}", {"project": project_id}
    )
    return Usage(sum(by_kind.values()), by_kind, sum(size for _, size, _ in stored), oldest)


def free_bytes() -> int:
    return int(clickhouse().value("SELECT min(free_space) FROM system.disks"))
