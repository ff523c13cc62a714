"""Which causes have gained, lost or changed a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.trace_store import clickhouse, of_project

NAMES = ("environment", "worker", "contract", "kind", "subject", "source")


@dataclass(frozen=True, slots=True)
class ChangedCause:
    project_id: int
    key: int
    written_ns: int
    clock_ns: int  # ClickHouse's, which also stamped the rows.
    names: dict[str, str]


def changed_causes(cursors: Mapping[int, int]) -> list[ChangedCause]:
    """One query for all projects. The index answers it without reading a row when nothing is new."""
    newer = " OR ".join(f"(project_id = {key:d} AND written_ns >= {since:d})" for key, since in cursors.items())
    condition = newer or "false"
    if not clickhouse().poll("causes", f"SELECT 1 FROM causes WHERE {condition} LIMIT 1"):
        return []
    # Rows from before the clock was set back would otherwise be new in every round.
    rows = clickhouse().rows(
        f"""SELECT project_id, cause, max(written_ns), toUnixTimestamp64Nano(now64(9)),
            {", ".join(f"argMax({name}, sampled)" for name in NAMES)}
        FROM causes WHERE ({condition}) AND written_ns <= toUnixTimestamp64Nano(now64(9)) GROUP BY project_id, cause"""
    )
    return [ChangedCause(row[0], row[1], row[2], row[3], _names(row[4:])) for row in rows]


def cause_sizes(project_id: int, since_ns: int) -> Sequence[Sequence[int]]:
    """The key and the runs of each changed cause that has no incident. Among equals, those that did harm lead."""
    unlisted = IncidentRows.unlisted(project_id)
    return clickhouse().rows(
        f"""SELECT cause, count() AS runs FROM {unlisted.causes} AND cause IN (
            SELECT cause FROM {of_project("causes")} AND written_ns >= {since_ns:d}
        ) GROUP BY cause ORDER BY runs DESC, countIf(bad OR escalated) DESC, min(run_started_at), cause""",
        unlisted.parameters,
    )


def _names(texts: Sequence[str]) -> dict[str, str]:
    return {name: text.replace("\0", "") for name, text in zip(NAMES, texts, strict=True)}
