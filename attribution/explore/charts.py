"""A measure over time."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.http import HttpRequest

from attribution.explore.drill_down import Filters, runs_url
from attribution.explore.measures import Figures, Measure
from attribution.explore.queries import Group
from attribution.web import charts
from attribution.web.timerange import TimeRange

LONGEST_NAME = 32
RUNS_A_POINT, WIDENINGS = 20, (1, 2, 4, 8)


@dataclass(frozen=True, slots=True)
class _Widened(TimeRange):
    width: int = 1

    @property
    def bucket_seconds(self) -> int:
        return self.width


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    tone: str
    measure: Measure
    group: Group
    filters: Filters | None


def smoothed(during: TimeRange, runs: float) -> TimeRange:
    """Widens the buckets where traffic is thin, since a share or a percentile of two runs is noise."""
    points = runs / RUNS_A_POINT
    factor = next((factor for factor in WIDENINGS if len(during.buckets) / factor <= points), WIDENINGS[-1])
    return _Widened(during.start, during.end, during.preset, during.problem, during.bucket_seconds * factor)


def over_time(
    request: HttpRequest, label: str, during: TimeRange, series: Iterable[Series], stacked: bool, height: int
) -> charts.Figure:
    """Each point leads to its own runs. All series must have one unit."""
    buckets, traces, axis = during.buckets, [], dict[str, object]()
    middles = [bucket.start + bucket.duration / 2 for bucket in buckets]
    for one in series:
        measure, course = one.measure, [*zip(during.clipped_buckets, one.group.course(during), strict=True)]
        scale = 1000 if measure.amount.endswith("_ms") else 1
        values = [None if (value := measure.of(figures)) is None else value / scale for _, figures in course]
        name = one.name if len(one.name) <= LONGEST_NAME else f"{one.name[: LONGEST_NAME - 1]}…"
        options = {
            "urls": [runs_url(request, one.filters, measure, figures, bucket) for bucket, figures in course],
            "hover": [_hover(name, measure, figures, bucket) for bucket, figures in course],
        }
        drawn = charts.bars if stacked else charts.line
        traces.append(drawn(name, middles, values, one.tone, **options))
        if not stacked:
            # Sparse traffic leaves single points, which must be large enough to see and to hit.
            traces[-1] |= {"marker": {"size": 5}, "cliponaxis": False}
        axis |= measure.axis
    tallest = max((value or 0 for trace in traces for value in trace["y"]), default=0)
    if axis.get("tickformat") == "~s" and tallest < 5:
        axis["dtick"] = 1
    if not tallest:
        axis["range"] = [0, 1]
    return charts.figure(
        label,
        traces,
        height=height,
        during=TimeRange(buckets[0].start, buckets[-1].end),
        drag_url=request.get_full_path(),
        hovermode="closest",
        showlegend=True,
        yaxis={"rangemode": "tozero", **axis},
    )


def _hover(name: str, measure: Measure, figures: Figures, bucket: TimeRange) -> str:
    among = f" ({note})" if (note := measure.note(figures)) else ""
    return f"{name}: {measure.text(figures)}{among}\n{bucket.label}"
