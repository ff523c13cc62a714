"""How much a project has stored."""

from collections.abc import Mapping

from attribution.storage import clickhouse


def has_records(project_id: int) -> bool:
    return bool(
        clickhouse().rows("SELECT 1 FROM records WHERE project_id = {project:UInt32} LIMIT 1", {"project": project_id})
    )


def count_spans(project_id: int) -> int:
    sql = "SELECT count() FROM records FINAL PREWHERE project_id = {project:UInt32} AND event_id = ''"
    return int(clickhouse().poll("records", sql, {"project": project_id})[0][0])


def latest_digests(after_ns: Mapping[int, int]) -> dict[int, int]:
    """For those projects that had one after their time. A digest writes `runs` last, so its other rows are complete."""
    if not after_ns:
        return {}
    newer = " OR ".join(f"(project_id = {key:d} AND digested_ns > {ns:d})" for key, ns in sorted(after_ns.items()))
    rows = clickhouse().poll("runs", f"SELECT project_id, max(digested_ns) FROM runs WHERE {newer} GROUP BY project_id")
    return {row[0]: row[1] for row in rows}


def stored_bytes() -> int:
    sql = f"SELECT sum(bytes_on_disk) FROM {clickhouse().parts}"
    return int(clickhouse().value(sql))
