from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.http import HttpResponse
from django.shortcuts import render

from attribution.analysis.drift.measures import amount
from attribution.analysis.lineage.combinations import dimension_title
from attribution.analysis.lineage.intervals import Estimate
from attribution.analysis.lineage.timelines import Lane
from attribution.lineage import charts, versions
from attribution.lineage.comparison import DOLLARS, SHARE, Difference, compare
from attribution.lineage.queries.versions import version_totals
from attribution.lineage.views.pages import scope_of
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.row_filter import RowFilter
from attribution.web import formats
from attribution.web.timerange import TimeRange

VERDICTS = {
    "better": ("Better", "good"),
    "worse": ("Worse", "bad"),
    "different": ("Different", "warn"),
    "unclear": ("No clear difference", ""),
    "unknown": ("Too little data", ""),
}


@dataclass(frozen=True, slots=True)
class Shown:
    value: str = formats.UNKNOWN
    interval: str = ""


@project_page()
def two_versions(request: ProjectRequest) -> HttpResponse:
    scope, worker = scope_of(request), request.GET.get("worker", "")
    timeline = versions.read_timelines(scope, [worker]).get(worker)
    choices = {name: rivals for name, rivals in (timeline.dimensions if timeline else {}).items() if len(rivals) > 1}
    context: dict[str, object] = {"time_range": scope.during, "worker": worker, "choices": choices}
    if not choices:
        return render(request, "lineage/compare.html", context)
    dimension, a, b = (request.GET.get(name, "") for name in ("dimension", "a", "b"))
    rivals = choices.get(dimension) or max(choices.values(), key=_interest)
    first, second = _pair(rivals, a, b)
    context["problems"] = list(_problems(rivals, dimension, a, b))
    overlap = _overlap(scope, worker, first, second)
    together = overlap if request.GET.get("together") else None
    found = compare(
        replace(scope, during=together or scope.during), worker, first.dimension, first.version, second.version
    )
    context |= {"rivals": rivals, "first": first, "second": second, "overlap": overlap, "together": together}
    if found:
        names = (first.version, second.version)
        context |= {
            "turns": found.turns,
            "rows": [_row(difference) for difference in found.differences],
            "figures": {
                title: charts.distributions_chart(f"{title} on both versions", spread, names)
                for title, spread in found.distributions.items()
            },
        }
    return render(request, "lineage/compare.html", context)


def _interest(rivals: list[Lane]) -> tuple[bool, datetime]:
    """Prefers a dimension whose versions ran together, since they compare most fairly."""
    newest = rivals[-1]
    return any(lane.last_at > newest.first_at for lane in rivals[:-1]), newest.first_at


def _pair(rivals: list[Lane], a: str, b: str) -> tuple[Lane, Lane]:
    """The named versions. By default, the newest and the one that ran last beside or before it."""
    named = {lane.version: lane for lane in rivals}
    second = named.get(b) or [lane for lane in rivals if lane.version != a][-1]
    del named[second.version]
    return named.get(a) or max(named.values(), key=lambda lane: lane.last_at), second


def _problems(rivals: list[Lane], dimension: str, a: str, b: str) -> Iterator[str]:
    """Says why the page compares something other than what its address names."""
    if dimension not in ("", rivals[0].dimension):
        yield f"This time range has no two {dimension_title(dimension[:40])} versions, so another kind is compared."
    elif missing := sorted({a, b} - {"", *(lane.version for lane in rivals)}):
        for version in missing:
            yield f"{version[:60]} is not among the latest versions of this time range, so another is compared."
    elif a and a == b:
        yield "A version cannot be compared with itself, so another takes its place."


def _overlap(scope: RowFilter, worker: str, first: Lane, second: Lane) -> TimeRange | None:
    start, end = max(first.first_at, second.first_at), min(first.last_at, second.last_at)
    if start >= end:
        return None
    during = TimeRange(start, end + timedelta(milliseconds=1))
    # After a rollback, the old version has turns on both sides of the new one and none beside it.
    ran = version_totals(replace(scope, during=during), worker, first.dimension, [first.version, second.version])
    return during if len(ran) == 2 else None


def _row(difference: Difference) -> tuple[str, str, list[Shown], str, str]:
    unit = difference.unit
    cells = [_shown(difference.first, unit), _shown(difference.second, unit), _shown(difference.change, unit, True)]
    return difference.measure, difference.note, cells, *VERDICTS[difference.verdict]


def _shown(estimate: Estimate | None, unit: str, signed: bool = False) -> Shown:
    def text(value: float) -> str:
        sign = "−" if value < 0 else "+" if signed and value > 0 else ""
        if unit == SHARE:
            return sign + (f"{abs(value) * 100:.1f} pt" if signed else formats.percent(value))
        return sign + (formats.money(abs(value)) if unit == DOLLARS else amount(abs(value), unit))

    return Shown(text(estimate.value), f"{text(estimate.low)} to {text(estimate.high)}") if estimate else Shown()
