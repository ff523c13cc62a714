"""Counts over the runs that a filter selects."""

from collections import Counter
from dataclasses import dataclass, field

from attribution.runs.queries.row_filter import during_parameters, in_period
from attribution.runs.queries.run_filter import UNPRICED, RunFilter
from attribution.trace_store import clickhouse, of_project
from attribution.web.timerange import TimeRange

MAX_CHOICES = 200
# Counting a search's matches can read many records, and nobody waits long for the figures.
MOST_COUNTING_SECONDS = 20


@dataclass(slots=True)
class Volume:
    """The counters are keyed by the start of a bucket, in epoch seconds."""

    by_verdict: dict[str, Counter[int]] = field(default_factory=dict)
    by_violation_type: dict[str, Counter[int]] = field(default_factory=dict)
    runs: int = 0
    p50_ms: float | None = None
    p95_ms: float | None = None
    tokens: int = 0
    cost: float | None = None
    unpriced: int = 0  # Runs that `cost` leaves out.
    uncounted: int = 0  # Runs with calls that `tokens` leaves out.
    reviewed: int = 0  # Runs whose root the rules named and a responder reviewed.
    confirmed: int = 0


@dataclass(slots=True)
class Choices:
    """The values in the filters' menus."""

    workflows: list[str]
    agents: list[str]
    versions: list[str]
    contracts: list[str]


def volume(chosen: RunFilter) -> Volume:
    rows, parameters = chosen.rows()
    groups = clickhouse().rows(
        f"""SELECT intDiv(toUInt32(run_started_at), {{width:UInt32}}) * {{width:UInt32}} AS bucket, verdict, count(),
            sumMap(CAST(violation_types, 'Array(String)'), arrayWithConstant(length(violation_types), 1)),
            quantilesBFloat16(0.5, 0.95)(duration_ms), sum(input_tokens + output_tokens), sum(cost),
            countIf({UNPRICED}), countIf(uncounted), countIf(review != '' AND review_of = ''),
            countIf(review = 'confirmed' AND review_of = '')
        FROM {rows} GROUP BY GROUPING SETS ((bucket, verdict), ()) ORDER BY verdict = ''
        SETTINGS max_execution_time = {MOST_COUNTING_SECONDS}""",
        parameters | {"width": chosen.during.bucket_seconds},
    )
    if len(groups) < 2:
        return Volume()
    *buckets, (_, _, runs, _, (p50, p95), *sums) = groups
    found = Volume({}, {}, runs, p50, p95, *sums)
    for bucket, verdict, count, (kinds, counts), *_ in buckets:
        found.by_verdict.setdefault(verdict, Counter())[bucket] += count
        for kind, violations in zip(kinds, counts, strict=True):
            found.by_violation_type.setdefault(kind, Counter())[bucket] += violations
    return found


def runs_by_root(chosen: RunFilter) -> Counter[str]:
    """Counted from runs and not turns, since one turn may be the root of several runs."""
    rows, parameters = chosen.rows()
    found = clickhouse().rows(f"SELECT root_agent, count() FROM {rows} GROUP BY root_agent", parameters)
    return Counter({agent: runs for agent, runs in found if agent})


def choices(project_id: int, during: TimeRange) -> Choices:
    # FINAL is left out for speed, since a stale value in a menu is harmless.
    # DISTINCT on one column at a time takes half as long as groupUniqArrayArray.
    menus = [
        f"""SELECT {place}, groupArray(value) FROM (
            SELECT DISTINCT {values} AS value FROM {in_period("runs")} ORDER BY value LIMIT {MAX_CHOICES}
        )"""
        for place, values in enumerate(("workflow", "arrayJoin(agents)", "arrayJoin(versions)", "arrayJoin(contracts)"))
    ]
    lists = clickhouse().rows(" UNION ALL ".join(menus), during_parameters(project_id, during))
    return Choices(*(sorted(filter(None, values)) for _, values in sorted(map(tuple, lists))))


def environments(project_id: int) -> list[str]:
    rows = clickhouse().poll(
        "runs",
        f"""SELECT environment FROM {of_project("runs")} AND environment != ''
        GROUP BY environment ORDER BY environment LIMIT {MAX_CHOICES}""",
        {"project": project_id},
    )
    return [environment for (environment,) in rows]


def reviews_by_author(project_id: int, during: TimeRange) -> dict[str, tuple[int, int]]:
    """Confirmed and reviewed roots, by the model that named them. The key "" stands for the rules."""
    rows, parameters = RunFilter(project_id, during).rows()
    # Few runs are reviewed, and finding them first leaves FINAL little to merge.
    counted = clickhouse().rows(
        f"""SELECT review_of, countIf(review = 'confirmed'), countIf(review != '') AS reviewed FROM {rows}
        AND (run_started_at, key) IN (SELECT run_started_at, key FROM {in_period("runs")} AND review != '')
        GROUP BY review_of HAVING reviewed ORDER BY review_of""",
        parameters,
    )
    return {author: (confirmed, reviewed) for author, confirmed, reviewed in counted}
