"""How much a project has stored."""

from collections.abc import Mapping

from attribution.trace_store import clickhouse, of_project


def count_spans(project_id: int) -> int:
    spans = of_project("records FINAL", "event_id = ''", clause="PREWHERE")
    return int(clickhouse().poll("records", f"SELECT count() FROM {spans}", {"project": project_id})[0][0])


def latest_digests(after_ns: Mapping[int, int]) -> dict[int, int]:
    """Each project's latest digest time, if it is later than the given one.

    A digest writes `runs` last, so its rows in other tables are complete too.
    """
    if not after_ns:
        return {}
    newer = " OR ".join(f"(project_id = {key:d} AND digested_ns > {ns:d})" for key, ns in sorted(after_ns.items()))
    rows = clickhouse().poll("runs", f"SELECT project_id, max(digested_ns) FROM runs WHERE {newer} GROUP BY project_id")
    return {row[0]: row[1] for row in rows}


def stored_bytes() -> int:
    sql = f"SELECT sum(bytes_on_disk) FROM {clickhouse().parts}"
    return int(clickhouse().value(sql))
