from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from attribution.analysis.lineage.fingerprints import FINGERPRINTED
from attribution.analysis.lineage.timelines import Lane
from attribution.lineage import charts, versions
from attribution.lineage.explanations import explain_root
from attribution.lineage.fingerprint_texts import edits_between
from attribution.lineage.queries.versions import flows_around
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.row_filter import RowFilter
from attribution.runs.views.run import analysis_or_404
from attribution.web import links
from attribution.web.timerange import TimeRange

WORKERS_A_PAGE = 50


def scope_of(request: ProjectRequest) -> RowFilter:
    return RowFilter(
        request.project.id, TimeRange.from_request(request, versions.DEFAULT_RANGE), links.environment(request)
    )


@project_page()
def workers(request: ProjectRequest) -> HttpResponse:
    scope = scope_of(request)
    timelines = versions.timelines(scope)
    rows = [(worker, timeline, timeline.latest_change) for worker, timeline in timelines.items()]
    rows.sort(key=lambda row: -row[2].at.timestamp() if row[2] else 0)
    context = {
        "time_range": scope.during,
        "page": Paginator(rows, WORKERS_A_PAGE).get_page(request.GET.get("page")),
        "mismatches": versions.mismatches(scope),
        "cut_at": next((found.cut_at for found in timelines.values()), None),
        "retirable": [(worker, lane) for worker, found in timelines.items() for lane in found.lanes if lane.can_retire],
    }
    return render(request, "lineage/list.html", context)


@project_page()
def worker(request: ProjectRequest) -> HttpResponse:
    if not (name := request.GET.get("worker", "")):
        return redirect(links.project_url(request, "lineage:list"))
    scope = scope_of(request)
    context: dict[str, object] = {"time_range": scope.during, "worker": name}
    if (timeline := versions.timelines(scope, [name]).get(name)) is None:
        return render(request, "lineage/worker.html", context)
    runs_path = links.project_url(request, "runs:list").partition("?")[0]

    def runs_url(lane: Lane, bucket: TimeRange) -> str:
        return links.scoped(request, runs_path, worker=name, version=f"{lane.dimension}={lane.version}", during=bucket)

    def worker_url(other: str) -> str:
        return links.project_url(request, "lineage:worker", worker=other)

    mismatches = versions.mismatches(scope, name)
    graph, is_graph_cut = charts.combination_graph(name, flows_around(scope, name), mismatches, worker_url)
    buckets = scope.during.buckets
    context |= {
        "timeline": timeline,
        "groups": charts.swimlanes(timeline, scope.during, runs_url),
        "ticks": [buckets[len(buckets) * part // 5].start for part in range(5)],
        "tick_format": "M j" if scope.during.duration.days >= 5 else "M j, H:i",
        "combinations": graph,
        "is_graph_cut": is_graph_cut,
        "cut_at": timeline.cut_at,
        "mismatches": mismatches,
    }
    return render(request, "lineage/worker.html", context)


@project_page()
def run_change(request: ProjectRequest, trace_id: str) -> HttpResponse:
    analysis = analysis_or_404(request, trace_id)
    context = {"explanation": explain_root(request.project.id, analysis), "environment": analysis.run.environment}
    return render(request, "lineage/run_change.html", context)


@project_page()
def edits(request: ProjectRequest) -> HttpResponse:
    name, dimension, old, new = (request.GET.get(key, "") for key in ("worker", "dimension", "a", "b"))
    if dimension not in FINGERPRINTED:
        raise Http404("Only instructions and tools have a text to compare.")
    found = edits_between(request.project, name, dimension, old, new)
    return render(request, "lineage/edits.html", {"edits": found, "dimension": dimension})
