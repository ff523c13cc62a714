"""The tables in ClickHouse, as it lists them itself, so that one added later is never overlooked."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from attribution.trace_store import clickhouse
from ingest.store.mutations import delete_rows

# Whoever removes stored rows, or reads them all, holds this lease.
MAINTENANCE_LEASE = "data-care"


def project_tables() -> dict[str, list[str]]:
    """Each ClickHouse table that holds projects' rows, with the columns that an insert may name."""
    rows = clickhouse().rows(
        """SELECT table, groupArray(name) AS names FROM (
            SELECT table, name FROM system.columns
            WHERE database = currentDatabase() AND default_kind IN ('', 'DEFAULT') ORDER BY table, position
        ) GROUP BY table HAVING has(names, 'project_id') ORDER BY table"""
    )
    return {table: list(names) for table, names in rows}


def erase(table: str, condition: str, parameters: Mapping[str, Any]) -> bool:
    """False if there were no such rows.

    ClickHouse keeps the statement, so it must name ids and times only, never text from a trace.
    """
    return delete_rows(clickhouse(), table, condition, parameters)


def clock() -> datetime:
    now: datetime = clickhouse().value("SELECT now64(6, 'UTC')")
    return now


def clock_ns() -> int:
    return int(clickhouse().value("SELECT toUnixTimestamp64Nano(now64(9))"))


def holds_parts_replaced_by(moment: datetime) -> bool:
    """A part that was rewritten stays on disk for some minutes."""
    cluster = clickhouse().cluster
    parts = (
        cluster.on_replicas("parts") if cluster else "(SELECT * FROM system.parts WHERE database = currentDatabase())"
    )
    sql = f"SELECT 1 FROM {parts} WHERE NOT active AND toUInt32(remove_time) <= {{moment:UInt32}} LIMIT 1"
    return bool(clickhouse().rows(sql, {"moment": int(moment.timestamp())}))
