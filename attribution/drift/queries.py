from datetime import datetime
from typing import Any

from attribution.analysis.lineage.combinations import DIMENSIONS
from attribution.lineage.queries.samples import END_OF_TIME, Stretch, Subject
from attribution.trace_store import clickhouse, of_project
from ingest.store.arrivals import WAITING


def digested_workers(project_id: int, after_ns: int, most: int) -> list[tuple[str, str]]:
    """Environment and worker, busiest first."""
    rows = clickhouse().rows(
        f"""SELECT environment, worker FROM {of_project("turn_values")} AND digested_ns > {{after:UInt64}}
        GROUP BY environment, worker ORDER BY count() DESC LIMIT {most}""",
        {"project": project_id, "after": after_ns},
    )
    return [(environment, worker) for environment, worker in rows]


def projects_awaiting(traces: int, before: datetime) -> list[int]:
    """The projects in which at least `traces` traces from before `before` wait for their first digest."""
    rows = clickhouse().rows(
        f"""SELECT project_id FROM ({WAITING}) WHERE job = '' AND minute < {{before:UInt32}}
        GROUP BY project_id HAVING count() >= {traces}""",
        {"before": int(before.timestamp())},
    )
    return [project_id for (project_id,) in rows]


def was_imported(subject: Subject, since: float) -> bool:
    """Whether all turns from then on came from an import."""
    return _holds_since("min(imported)", subject, since)


def is_mostly_imported(subject: Subject, since: float) -> bool:
    return _holds_since("2 * countIf(imported) > count()", subject, since)


def _holds_since(condition: str, subject: Subject, since: float) -> bool:
    turns = subject.rows("turn_values FINAL", Stretch(since, END_OF_TIME))
    return bool(clickhouse().value(f"SELECT {condition} FROM {turns}", subject.parameters))


def turn_at(subject: Subject, time: float) -> dict[str, Any] | None:
    """The ids and versions of a turn that started then."""
    rows = clickhouse().dicts(
        f"""SELECT trace_id, span_id, {", ".join(DIMENSIONS)}
        FROM {subject.rows("turns FINAL", Stretch(time - 1e-5, time + 1e-5))} LIMIT 1""",
        subject.parameters,
    )
    return rows[0] if rows else None
