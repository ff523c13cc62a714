"""The versions that an incident's worker has run."""

from dataclasses import dataclass
from datetime import datetime

from attribution.analysis.lineage.combinations import DIMENSIONS
from attribution.incidents.queries.incident_rows import OF_WORKER, IncidentRows
from attribution.runs.queries.row_filter import ticks
from attribution.trace_store import clickhouse


@dataclass(frozen=True, slots=True)
class SeenVersion:
    dimension: str
    value: str
    first_at: datetime
    in_incident: bool


def seen_versions(chosen: IncidentRows) -> list[SeenVersion]:
    """Oldest first. A violation whose turn was not sampled may be all that names a version."""
    columns = ", ".join(DIMENSIONS)
    pairs = ", ".join(f"concat('{name}=', {name})" for name in DIMENSIONS)
    of_turns = f"""UNION ALL SELECT arrayJoin([{pairs}]), first, false
        FROM (SELECT {columns}, min(started_at) AS first FROM {chosen.turns} GROUP BY {columns})"""
    rows = clickhouse().rows(
        f"""SELECT pair, min(first) AS first_at, max(failed) FROM (
            SELECT CAST(arrayJoin(versions), 'String') AS pair, min(started_at) AS first, true AS failed
            FROM {chosen.rows} GROUP BY pair
            {of_turns if chosen.parameters["worker"] else ""}
        ) GROUP BY pair ORDER BY first_at, pair""",
        chosen.parameters,
    )
    split = ((*pair.split("=", 1), first_at, failed) for pair, first_at, failed in rows)
    return [SeenVersion(*parts) for parts in split if parts[1]]


def share_after(chosen: IncidentRows, since: datetime, changed_at: datetime, version: str) -> float:
    """Of the runs since then, the share that were on `version` or, with none given, that followed the change."""
    test = "has(versions, {version:String})" if version else "started_at >= {changed:DateTime64(6)}"
    share: float = clickhouse().value(
        f"""SELECT countIf({test}) / greatest(count(), 1) FROM {chosen.rows}
        WHERE run_started_at >= {{since:DateTime64(6)}}""",
        chosen.parameters | {"since": ticks(since), "changed": ticks(changed_at), "version": version},
    )
    return share


def latest_spelling(chosen: IncidentRows) -> str:
    """The worker's name in its latest faulty turn, or "" if none is stored."""
    sql = f"SELECT argMax(worker, run_started_at) FROM {chosen.causes} AND {OF_WORKER} AND sampled"
    name: str = clickhouse().value(sql, chosen.parameters)
    return name
