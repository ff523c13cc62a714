from collections import Counter
from functools import partial

from django.http import HttpRequest

from attribution.analysis.coordination.flags import Family
from attribution.analysis.coordination.model import Status
from attribution.coordination.page_labels import FAMILIES, STATUSES
from attribution.coordination.queries import SubtaskFault
from attribution.web import charts, formats, links
from attribution.web.timerange import TimeRange

_ROW_HEIGHT, _AXIS_HEIGHT = 34, 50
_LONGEST_LABEL = 24
# Even one run in a cell must stand out from none.
_FAINTEST = 0.3


def flags_chart(
    request: HttpRequest, during: TimeRange, workflow: str, counts: dict[Family, Counter[int]]
) -> charts.Figure:
    buckets = during.clipped_buckets
    starts = [bucket.start for bucket in during.buckets]
    urls = [links.project_url(request, "coordination:list", "flags", during=b, workflow=workflow) for b in buckets]
    traces = [
        charts.bars(name, starts, _over(during, counts[family]), charts.series_color(index), urls=urls)
        for index, (family, name) in enumerate(FAMILIES.items())
        if family in counts
    ]
    return charts.figure(
        "Flags over time", traces, during=during, drag_url=request.get_full_path(), barmode="stack", showlegend=True
    )


def heat_map(request: HttpRequest, during: TimeRange, workflow: str, faults: list[SubtaskFault]) -> charts.Figure:
    buckets = during.buckets
    link = partial(links.project_url, request, "coordination:list", "subtasks", workflow=workflow)
    counts = [_over(during, fault.by_bucket) for fault in faults]
    urls = [
        [
            link(during=bucket, subtask=fault.subtask, status=fault.status) if count else None
            for bucket, count in zip(during.clipped_buckets, row, strict=True)
        ]
        for fault, row in zip(faults, counts, strict=True)
    ]
    most = max(map(max, counts)) or 1
    shades = [[count and _FAINTEST + (1 - _FAINTEST) * count / most for count in row] for row in counts]
    labels = [f"{fault.subtask[:_LONGEST_LABEL]} · {STATUSES[Status(fault.status)][0].lower()}" for fault in faults]
    hover = [
        [
            f"{label}\n{formats.count(count)} from {formats.local_time(b.start):%d %b %H:%M}"
            for b, count in zip(buckets, row, strict=True)
        ]
        for label, row in zip(labels, counts, strict=True)
    ]
    rows = list(range(len(faults)))
    cells = charts.heatmap([b.start for b in buckets], rows, shades, "bad", urls=urls, hover=hover, zmax=1)
    axis = {"tickvals": rows, "ticktext": [*map(charts.escape, labels)], "autorange": "reversed", "showgrid": False}
    return charts.figure(
        f"Subtasks of {workflow} that were dropped or done twice",
        [cells],
        height=_AXIS_HEIGHT + _ROW_HEIGHT * len(faults),
        during=during,
        yaxis=axis | {"zeroline": False},
        hovermode="closest",
    )


def _over(during: TimeRange, counts: dict[int, int]) -> list[int]:
    width = during.bucket_seconds
    return [counts.get(int(bucket.start.timestamp()) // width * width, 0) for bucket in during.buckets]
