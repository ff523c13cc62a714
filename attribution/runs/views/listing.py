"""The list of runs, and the search box."""

from dataclasses import replace
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.vary import vary_on_headers

from attribution.analysis.findings import Verdict, ViolationType
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs import charts
from attribution.runs.queries import figures, lists
from attribution.runs.queries.ids import only_trace_with_id, pasted_id
from attribution.runs.queries.run_filter import TRAITS, RunFilter
from attribution.trace_store import has_records
from attribution.web import links
from attribution.web.timerange import ALL_TIME, TimeRange
from ingest.ids import SPAN_ID_BYTES, TRACE_ID_BYTES, typed_id
from ingest.store.errors import QueryTooLarge

PAGE_SIZE, LAST_RESULT = 50, 10**9
# Filters that the form has no field for. Other pages link here with them.
LINKED_FILTERS = ("root", "flag", "no_workflow", "group")
FOLDED_FILTERS = ("version", "contract", "violation", "outcome", "has", "conversation", "user", "attribute")


@project_page()
@vary_on_headers("HX-Target")
def runs(request: ProjectRequest) -> HttpResponse:
    chosen = RunFilter.from_query(request.project.id, TimeRange.from_request(request), request.GET)
    if request.headers.get("HX-Target") == "run-figures":
        try:
            return render(request, "runs/figures.html", _figures(request, chosen))
        except QueryTooLarge:
            return render(request, "runs/uncounted.html")
    context = _searched(request, chosen) if chosen.reads_content else _counted(request, chosen)
    if not context["runs"]:
        if not has_records(request.project.id):
            return render(request, "runs/connect.html")
        context |= _nearest(request, chosen)
    context |= {
        "time_range": chosen.during,
        "chosen": chosen,
        "choices": figures.choices(request.project.id, chosen.during),
        "verdicts": list(Verdict),
        "violation_types": list(ViolationType),
        "outcomes": ("bad", "good"),
        "traits": list(TRAITS),
        "chips": _chips(request, chosen),
        "sort": _sort(request),
        "priced": any(run.cost is not None for run in context["runs"]),
    }
    return render(request, "runs/list.html", context)


def _sort(request: ProjectRequest) -> str:
    return request.GET["sort"] if request.GET.get("sort") in lists.SORTS else lists.NEWEST_FIRST


def _counted(request: ProjectRequest, chosen: RunFilter) -> dict[str, Any]:
    context = _figures(request, chosen)
    page = Paginator(range(context["volume"].runs), PAGE_SIZE).get_page(request.GET.get("page"))
    found = lists.list_runs(chosen, len(page), page.start_index() - 1, _sort(request)) if page else []
    return context | {"page": page, "runs": found}


def _searched(request: ProjectRequest, chosen: RunFilter) -> dict[str, Any]:
    """Counting every match can take seconds, so the newest are shown first and the figures follow."""
    asked = Paginator(range(LAST_RESULT), PAGE_SIZE).get_page(request.GET.get("page"))
    offset = asked.start_index() - 1
    found = lists.list_runs(chosen, PAGE_SIZE + 1, offset, _sort(request))
    if offset and not found:
        return _counted(request, chosen)
    page = Paginator(range(offset + len(found)), PAGE_SIZE).page(asked.number)
    return {"page": page, "runs": found[:PAGE_SIZE], "counting": True, "total_unknown": page.has_next()}


def _figures(request: ProjectRequest, chosen: RunFilter) -> dict[str, Any]:
    volume = figures.volume(chosen)
    if not volume.runs:
        return {"volume": volume}
    attributed = sum(volume.by_verdict.get(Verdict.ATTRIBUTED, {}).values())
    return {
        "chosen": chosen,
        "volume": volume,
        "attributed": attributed,
        "attributed_share": attributed / volume.runs,
        "violations": sum(counts.total() for counts in volume.by_violation_type.values()),
        "confirmed_share": volume.confirmed / volume.reviewed if volume.reviewed else None,
        "runs_chart": charts.runs_chart(request, chosen, volume),
        "violations_chart": charts.violations_chart(request, chosen, volume),
    }


def _chips(request: ProjectRequest, chosen: RunFilter) -> list[tuple[str, str, str]]:
    """The name and value of each active filter that the form does not show, and a link that removes it."""
    return [
        (name, value, links.scoped(request, request.path, sort=request.GET.get("sort"), **chosen.chosen | {name: ""}))
        for name, value in chosen.chosen.items()
        if name in (*LINKED_FILTERS, *FOLDED_FILTERS)
    ]


def _nearest(request: ProjectRequest, chosen: RunFilter) -> dict[str, Any]:
    """Points to a match outside the time range, since imported traces are often older than it."""
    if not (oldest := lists.oldest_run_at(request.project.id)):
        return {"digesting": True}
    outside = TimeRange(chosen.during.end, ALL_TIME.end), TimeRange(oldest, chosen.during.start)
    newest = next((run for during in outside for run in lists.list_runs(replace(chosen, during=during), 1)), None)
    if newest is None:
        return {}
    during = TimeRange.holding(newest.started_at)
    return {"newest": newest, "newest_url": links.scoped(request, request.path, during=during, **chosen.chosen)}


@project_page()
def arrival(request: ProjectRequest) -> HttpResponse:
    """Polled by the empty pages, which reload once there is something newer to show."""
    project_id = request.project.id
    arrived = lists.newest_run_at(project_id, ALL_TIME) if "run" in request.GET else has_records(project_id)
    return HttpResponse(status=204, headers={"HX-Refresh": "true"} if arrived else {})


@project_page()
def find(request: ProjectRequest) -> HttpResponse:
    text = request.GET.get("q", "").strip()
    pasted = pasted_id(text)
    if trace_id := typed_id(pasted, TRACE_ID_BYTES):
        return redirect(links.project_url(request, "runs:detail", trace_id, span=typed_id(pasted, SPAN_ID_BYTES)))
    if found := only_trace_with_id(request.project.id, text):
        return redirect(links.project_url(request, "runs:detail", found[0], span=found[1]))
    return redirect(links.project_url(request, "runs:list", q=text))
