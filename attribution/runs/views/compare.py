"""A run beside a good run of the same workflow."""

from dataclasses import replace
from datetime import timedelta

from django.http import HttpResponse
from django.shortcuts import render

from attribution.analysis.comparison import compare
from attribution.analysis.findings import Verdict
from attribution.analysis.model import Run
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.lists import RunSummary, list_runs
from attribution.runs.queries.run_filter import RunFilter
from attribution.runs.tables.runs import PREVIEW_LENGTH
from attribution.runs.views.run import analysis_or_404, find_analysis
from attribution.web.formats import local_time
from attribution.web.timerange import TimeRange

CANDIDATES_READ, CANDIDATES_OFFERED = 200, 20
NEARBY = timedelta(days=30)


@project_page()
def side_by_side(request: ProjectRequest, trace_id: str) -> HttpResponse:
    analysis = analysis_or_404(request, trace_id)
    run = analysis.run
    candidates = _good_runs(request.project.id, run)
    other = find_analysis(request, request.GET.get("with") or (candidates[0].run_id if candidates else ""))
    context: dict[str, object] = {"run": run, "candidates": candidates}
    if other:
        proven = analysis.chain.verdict is Verdict.ATTRIBUTED
        comparison = compare(run, other.run, analysis.chain.suspects[0].turn if proven else None)
        context |= {"analysis": analysis, "other": other, "good": other.run, "comparison": comparison}
    return render(request, "runs/compare.html", context)


def _good_runs(project_id: int, run: Run) -> list[RunSummary]:
    """Runs of the workflow that are clean or marked good, the most alike first."""
    started = local_time(run.start_ns)
    nearby = TimeRange.around(started, NEARBY)
    chosen = RunFilter(project_id, nearby, workflow=run.workflow, no_workflow="" if run.workflow else "1")
    found = {
        good.run_id: good
        for narrowed in (replace(chosen, verdict=Verdict.CLEAN), replace(chosen, outcome="good"))
        for good in list_runs(narrowed, CANDIDATES_READ)
        if good.run_id != run.run_id and good.outcome != "bad"
    }
    request_words, agents = set((run.request or "")[:PREVIEW_LENGTH].split()), {turn.agent for turn in run.turns}

    def distance(good: RunSummary) -> tuple[int, int, bool, int, int, timedelta]:
        return (
            len(request_words ^ set(good.request.split())),
            len(agents ^ set(good.agents)),
            not good.outcome,
            good.error_count,
            abs(good.span_count - len(run.spans)),
            abs(good.started_at - started),
        )

    return sorted(found.values(), key=distance)[:CANDIDATES_OFFERED]
