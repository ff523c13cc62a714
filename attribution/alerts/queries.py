from collections.abc import Mapping

from attribution.trace_store import clickhouse
from ingest.store.arrivals import WAITING


def count_waiting_since(marks_ns: Mapping[int, int]) -> dict[int, tuple[int, int]]:
    """For each project: how many traces wait for a digest, and how many were already waiting at its given time."""
    rows = clickhouse().rows(
        f"""SELECT project_id, uniqExact(trace_id),
            uniqExactIf(trace_id, received_ns <=
                {{marks:Array(UInt64)}}[indexOf({{projects:Array(UInt32)}}, project_id)])
        FROM ({WAITING}) GROUP BY project_id""",
        {"projects": list(marks_ns), "marks": list(marks_ns.values())},
    )
    return {project_id: (waiting, as_before) for project_id, waiting, as_before in rows}
