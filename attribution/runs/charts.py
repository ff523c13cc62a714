"""The charts above the list of runs."""

from collections import Counter
from collections.abc import Mapping

from django.http import HttpRequest

from attribution.analysis.findings import Verdict, ViolationType
from attribution.runs.queries.figures import Volume
from attribution.runs.queries.run_filter import RunFilter
from attribution.web import charts, links
from attribution.web.timerange import TimeRange

HEIGHT = 156
# Faults come first, so that they sit on the axis where their heights can be compared.
VERDICT_COLORS = {Verdict.ATTRIBUTED: "bad", Verdict.UNDETERMINED: "warn", Verdict.CLEAN: "quiet"}
VIOLATION_COLORS = {
    ViolationType.OBLIGATION_FAIL: "bad",
    ViolationType.PRECONDITION_FAIL: "warn",
    ViolationType.EVIDENCE_MISSING: "series-7",
    ViolationType.DRIFT_DETECTED: "info",
}


def runs_chart(request: HttpRequest, chosen: RunFilter, volume: Volume) -> charts.Figure:
    series = {(verdict.label, tone): volume.by_verdict.get(verdict) for verdict, tone in VERDICT_COLORS.items()}
    return _stacked("Runs over time, by verdict", request, chosen, series, {})


def violations_chart(request: HttpRequest, chosen: RunFilter, volume: Volume) -> charts.Figure:
    series = {
        (kind.replace("_", " "), tone): volume.by_violation_type.get(kind) for kind, tone in VIOLATION_COLORS.items()
    }
    narrowing = {"violation": chosen.violation or "any"}
    return _stacked("Violations over time, by type", request, chosen, series, narrowing)


def _stacked(
    label: str,
    request: HttpRequest,
    chosen: RunFilter,
    series: Mapping[tuple[str, str], Counter[int] | None],
    narrowing: dict[str, str],
) -> charts.Figure:
    buckets = chosen.during.buckets
    middles = [bucket.start + bucket.duration / 2 for bucket in buckets]
    query = chosen.chosen | narrowing
    urls = [links.scoped(request, request.path, during=bucket, **query) for bucket in chosen.during.clipped_buckets]
    hover = {"hovertemplate": "%{y:,}", "urls": urls}
    heights = {
        key: [counts[int(bucket.start.timestamp())] for bucket in buckets] for key, counts in series.items() if counts
    }
    tallest = max(map(sum, zip(*heights.values(), strict=True)), default=0)
    return charts.figure(
        label,
        [charts.bars(name, middles, values, tone, **hover) for (name, tone), values in heights.items()],
        height=HEIGHT,
        during=TimeRange(buckets[0].start, buckets[-1].end),
        drag_url=request.get_full_path(),
        showlegend=True,
        # A count has no ticks between whole numbers.
        yaxis={"dtick": 1} if tallest < 5 else {"tickformat": "~s"},
    )
