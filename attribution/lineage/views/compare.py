from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.http import HttpResponse
from django.shortcuts import render

from attribution.analysis.drift.measures import amount
from attribution.analysis.lineage.intervals import Estimate
from attribution.analysis.lineage.timelines import Lane
from attribution.lineage import charts, versions
from attribution.lineage.comparison import DOLLARS, SHARE, Difference, compare
from attribution.lineage.views.pages import scope_of
from attribution.projects.pages import ProjectRequest, project_page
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
    timeline = versions.timelines(scope, [worker]).get(worker)
    choices = {name: rivals for name, rivals in (timeline.dimensions if timeline else {}).items() if len(rivals) > 1}
    context: dict[str, object] = {"time_range": scope.during, "worker": worker, "choices": choices}
    if not choices:
        return render(request, "lineage/compare.html", context)
    rivals = choices.get(request.GET.get("dimension", "")) or max(choices.values(), key=_interest)
    second = _named(rivals, request.GET.get("b")) or rivals[-1]
    others = [lane for lane in rivals if lane is not second]
    first = _named(others, request.GET.get("a")) or max(others, key=lambda lane: lane.last_at)
    start, end = max(first.first_at, second.first_at), min(first.last_at, second.last_at)
    overlap = TimeRange(start, end + timedelta(milliseconds=1)) if start < end else None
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
    """Versions that ran together compare most fairly."""
    newest = rivals[-1]
    return any(lane.last_at > newest.first_at for lane in rivals[:-1]), newest.first_at


def _named(lanes: list[Lane], version: str | None) -> Lane | None:
    return next((lane for lane in lanes if lane.version == version), None)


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
