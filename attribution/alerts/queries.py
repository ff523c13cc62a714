from collections.abc import Mapping

from attribution.trace_store import clickhouse
from ingest.store.arrivals import WAITING


def count_waiting_since(marks_ns: Mapping[int, int]) -> dict[int, tuple[int, int]]:
    """For each project: the traces that wait for a digest, and those of them that have waited since its mark."""
    rows = clickhouse().rows(
        f"""SELECT project_id, uniqExact(trace_id),
            uniqExactIf(trace_id, received_ns <=
                {{marks:Array(UInt64)}}[indexOf({{projects:Array(UInt32)}}, project_id)])
        FROM ({WAITING}) GROUP BY project_id""",
        {"projects": list(marks_ns), "marks": list(marks_ns.values())},
    )
    return {project_id: (waiting, as_before) for project_id, waiting, as_before in rows}
