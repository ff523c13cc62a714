"""The figures of the runs that a filter selects: in all, over time and by group."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from attribution.explore.measures import Figures, Measure
from attribution.runs.queries.content import METADATA_PREFIXES, TAG_KEYS
from attribution.runs.queries.dimensions import attribute_key, dimension_of, labelled_traces
from attribution.runs.queries.row_filter import during_parameters, in_period
from attribution.runs.queries.run_filter import UNPRICED, RunFilter
from attribution.trace_store import clickhouse, of_project
from attribution.web.timerange import TimeRange
from ingest.store.prompts import PLACEHOLDER

MAX_OFFSET = 100_000
SAMPLED_RUNS, SAMPLED_RECORDS, LONGEST_SAMPLED_VALUE, MAX_KEYS = 100, 2000, 100, 12
# Keys that tracing libraries record by themselves. Only an application's own keys are offered.
_LIBRARY_KEY = re.compile(
    r"(gen_ai|llm|ai|input|output|tool|agent|task|contract|openinference|traceloop|langsmith|langfuse|mlflow|mastra"
    r"|logfire|backtrail|graph|retrieval|embedding|code|thread|exception|error|telemetry|service|deployment|process"
    r"|os|host|http|url|server|network|db|rpc|messaging|otel|session|user|enduser|openai|gcp)\.|(ls|lc|langgraph|checkpoint)_|thread_id$"
)
_OF_RUN = "verdict, outcome, error_count > 0 AS erred, duration_ms"
_USAGE = f"input_tokens + output_tokens AS used, uncounted, {UNPRICED} AS unpriced"
_SHARE_OF_USAGE = """share.tokens AS used, share.uncounted AS uncounted, share.cost AS spent,
    share.cost IS NULL AND (used > 0 OR uncounted) AS unpriced"""
_TIMES = "quantilesBFloat16(0.5, 0.95)(duration_ms)"
_AGGREGATES = {
    "runs": "count()",
    "attributed": "countIf(verdict = 'attributed')",
    "undetermined": "countIf(verdict = 'undetermined')",
    "judged": "countIf(outcome != '')",
    "bad": "countIf(outcome = 'bad')",
    "with_errors": "countIf(erred)",
    "p50_ms": f"{_TIMES}[1]",
    "p95_ms": f"{_TIMES}[2]",
    "tokens": "nullIf(sum(used), 0)",
    "tokens_complete": "toBool(countIf(uncounted) = 0)",
    "cost": "sum(spent)",
    "cost_complete": "toBool(countIf(unpriced) = 0)",
}
_FIGURES = ", ".join(_AGGREGATES.values())
_BUCKET = "intDiv(toUInt32(run_started_at), {width:UInt32}) * {width:UInt32}"


@dataclass(slots=True)
class Group:
    label: str
    figures: Figures = field(default_factory=Figures)
    by_bucket: dict[int, Figures] = field(default_factory=dict)  # By its start, in epoch seconds.

    def course(self, during: TimeRange) -> list[Figures]:
        return [self.by_bucket.get(int(bucket.start.timestamp()), Figures()) for bucket in during.buckets]


def totals(chosen: RunFilter, shares: str = "") -> Figures:
    """With `shares`, the cost includes the priced calls of partly priced runs, so that it matches the groups' sum."""
    rows, parameters = _all_runs(chosen, f"ifNull(cost, arrayReduce('sumOrNull', {shares}.cost))" if shares else "cost")
    return _figures(clickhouse().rows(f"SELECT {_FIGURES} FROM {rows}", parameters)[0])


def rough_count(chosen: RunFilter) -> int:
    """A fast estimate of the runs in the range. It ignores the filters and counts replaced rows too."""
    parameters = during_parameters(chosen.project_id, chosen.during)
    return int(clickhouse().value(f"SELECT count() FROM {in_period('runs')}", parameters))


def spans_to_read(chosen: RunFilter) -> int:
    rows, parameters = replace(chosen, q="", attribute="", group="").rows()
    return int(clickhouse().value(f"SELECT sum(span_count) FROM {rows}", parameters))


def totals_over_time(chosen: RunFilter) -> Group:
    rows, parameters = _all_runs(chosen)
    found = clickhouse().rows(
        f"SELECT grouping(bucket), {_BUCKET} AS bucket, {_FIGURES} FROM {rows} GROUP BY ROLLUP(bucket)",
        parameters | {"width": chosen.during.bucket_seconds},
    )
    whole = Group("")
    for is_total, bucket, *figures in found:
        _add(whole, is_total, bucket, figures)
    return whole


def ranked(
    chosen: RunFilter, by: str, measure: Measure, least_runs: int, limit: int, offset: int = 0
) -> tuple[list[str], int]:
    """The labels of the groups, highest first, and how many there are. Only what the order needs is read."""
    rows, parameters = _labelled_runs(chosen, by)
    value = _AGGREGATES[measure.amount] + (f" / nullIf({_AGGREGATES[measure.per]}, 0)" if measure.per else "")
    ((count, labels),) = clickhouse().rows(
        f"""SELECT count(), arrayMap(place -> place.3, arraySlice(groupArraySorted({offset + limit:d})(
            (if(isFinite(ifNull(amount, nan)), -assumeNotNull(amount), inf), -toInt64(size), label)), {offset + 1:d}))
        FROM (SELECT label, toFloat64({value}) AS amount, {_AGGREGATES["runs"]} AS size FROM {rows}
            GROUP BY label HAVING size >= {max(least_runs, 1):d})""",
        parameters,
    )
    return labels, count


def groups(chosen: RunFilter, by: str, labels: Sequence[str], charted: int = 0) -> list[Group]:
    """In the order of `labels`. The first `charted` also get their course over time."""
    if not labels:
        return []
    rows, parameters = _labelled_runs(chosen, by)
    answer = clickhouse().rows(
        f"""SELECT grouping(bucket), label, if(label IN {{charted:Array(String)}}, {_BUCKET}, 0) AS bucket, {_FIGURES}
        FROM {rows} WHERE label IN {{wanted:Array(String)}}
        GROUP BY ROLLUP(label, bucket) HAVING NOT grouping(label)""",
        parameters | {"wanted": list(labels), "charted": list(labels[:charted]), "width": chosen.during.bucket_seconds},
    )
    found = {label: Group(label) for label in labels}
    for is_total, label, bucket, *figures in answer:
        _add(found[label], is_total, bucket, figures)
    return list(found.values())


def attribute_keys(chosen: RunFilter) -> list[str]:
    """The application's own attributes, commonest first, from the records of its newest runs."""
    rows, parameters = RunFilter(chosen.project_id, chosen.during, env=chosen.env).rows()
    sample = clickhouse().rows(
        f"""SELECT pair.1 AS name, count() FROM (
            SELECT attributes, resource FROM {of_project("records")} AND event_id = '' AND minute IN (
                SELECT arrayJoin(minutes)
                FROM (SELECT minutes FROM {rows} ORDER BY run_started_at DESC LIMIT {SAMPLED_RUNS})
            ) LIMIT {SAMPLED_RECORDS}
        ) ARRAY JOIN arrayConcat(
            JSONExtractKeysAndValuesRaw(attributes), JSONExtractKeysAndValuesRaw(resource),
            JSONExtractKeysAndValuesRaw(JSONExtractString(attributes, 'metadata')),
            JSONExtractKeysAndValuesRaw(attributes, 'metadata')
        ) AS pair WHERE length(pair.2) <= {LONGEST_SAMPLED_VALUE} AND pair.2 != '{PLACEHOLDER}'
        GROUP BY name ORDER BY name""",
        parameters,
    )
    keys: Counter[str] = Counter()
    for name, count in sample:
        prefix = next((prefix for prefix in METADATA_PREFIXES if name.startswith(prefix)), "")
        key = "tags" if name in TAG_KEYS else name.removeprefix(prefix)
        if key not in ("", "metadata") and "=" not in key and not _LIBRARY_KEY.match(key):
            keys[key] += count
    return [key for key, _ in keys.most_common(MAX_KEYS)]


def _all_runs(chosen: RunFilter, spent: str = "cost") -> tuple[str, dict[str, Any]]:
    rows, parameters = chosen.rows()
    return f"(SELECT run_started_at, {_OF_RUN}, {_USAGE}, {spent} AS spent FROM {rows})", parameters


def _labelled_runs(chosen: RunFilter, by: str) -> tuple[str, dict[str, Any]]:
    """A row for each run and each group that it is in."""
    dimension = dimension_of(by)
    assert dimension is not None
    rows, parameters = chosen.rows()
    if key := attribute_key(by):
        traces = labelled_traces(key, parameters, f"minute IN (SELECT arrayJoin(minutes) FROM {rows})")
        rows = f"""(SELECT * FROM {rows}) AS chosen LEFT JOIN (
            SELECT key, groupUniqArray(label) AS attribute_labels
            FROM (SELECT key, arrayJoin(trace_keys) AS trace FROM {rows}) AS members
            JOIN ({traces}) AS labelled USING trace GROUP BY key
        ) AS labels USING key"""
    if dimension.shares:
        shares = f"(SELECT * FROM {rows}) ARRAY JOIN {dimension.shares} AS share"
        return f"(SELECT share.name AS label, run_started_at, {_OF_RUN}, {_SHARE_OF_USAGE} FROM {shares})", parameters
    label = f"arrayJoin({dimension.labels})" if dimension.several else dimension.column
    return f"(SELECT {label} AS label, run_started_at, {_OF_RUN}, {_USAGE}, cost AS spent FROM {rows})", parameters


def _add(group: Group, is_total: int, bucket: int, figures: Sequence[Any]) -> None:
    if is_total:
        group.figures = _figures(figures)
    else:
        group.by_bucket[bucket] = _figures(figures)


def _figures(row: Sequence[Any]) -> Figures:
    """Runs that were not timed have no percentiles."""
    known: list[Any] = [None if isinstance(value, float) and math.isnan(value) else value for value in row]
    return Figures(**dict(zip(_AGGREGATES, known, strict=True)))
