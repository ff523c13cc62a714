from collections import Counter
from dataclasses import replace

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from attribution.analysis.coordination.flags import KINDS, Family
from attribution.coordination import charts, queries
from attribution.coordination.trajectories import export_response
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.row_filter import RowFilter
from attribution.runs.queries.run_filter import RunFilter
from attribution.web import links
from attribution.web.timerange import TimeRange

RECENT_FLAGS, MOST_HEAT_MAPS, MOST_WORKFLOWS, MOST_BOUNDARIES = 8, 6, 200, 100


@project_page()
def overview(request: ProjectRequest) -> HttpResponse:
    during, workflow = TimeRange.from_request(request), request.GET.get("workflow", "")
    scope = RowFilter(request.project.id, during, links.environment(request), workflow)
    workflows = queries.workflow_runs(replace(scope, workflow=""))
    runs, flagged = (sum(n[at] for name, n in workflows.items() if workflow in ("", name)) for at in (0, 1))
    by_kind: Counter[str] = Counter()
    by_family: dict[Family, Counter[int]] = {}
    for kind, bucket, count in queries.flag_counts(scope):
        by_kind[kind] += count
        by_family.setdefault(KINDS[kind].family, Counter())[bucket] += count
    boundaries, handoffs = queries.boundaries(scope), queries.handoff_figures(scope)
    arrivals = sum(boundary.arrivals for boundary in boundaries)
    faulty = list(queries.subtask_faults(scope).items())
    context = {
        "time_range": during,
        "workflow": workflow,
        "workflows": list(dict.fromkeys(filter(None, [*list(workflows)[:MOST_WORKFLOWS], workflow]))),
        "runs": runs,
        "flagged": flagged,
        "flagged_share": flagged / runs if runs else None,
        "kinds": [(KINDS[kind], count, count / by_kind.total()) for kind, count in by_kind.most_common()],
        "flag_count": by_kind.total(),
        "flags_chart": charts.flags_chart(request, during, workflow, by_family),
        "recent": queries.list_flags(scope, {}, RECENT_FLAGS) if by_kind else [],
        "heat_maps": [
            (name, workflows.get(name, (0, 0))[0], faults, charts.heat_map(request, during, name, faults))
            for name, faults in faulty[:MOST_HEAT_MAPS]
        ],
        "other_workflows": [(name, faults[0]) for name, faults in faulty[MOST_HEAT_MAPS:MOST_WORKFLOWS]],
        "boundaries": boundaries[:MOST_BOUNDARIES],
        "arrivals": arrivals,
        "duplicate_rate": sum(boundary.duplicates for boundary in boundaries) / arrivals if arrivals else None,
        "handoffs": handoffs[:MOST_BOUNDARIES],
        "scored_handoffs": sum(figures.scored for figures in handoffs),
        "failed_handoffs": sum(figures.failed for figures in handoffs),
    }
    return render(request, "coordination/overview.html", context)


@project_page()
def export(request: ProjectRequest) -> StreamingHttpResponse:
    chosen = RunFilter.from_query(request.project.id, TimeRange.from_request(request), request.GET)
    return export_response(chosen, with_variants="variants" in request.GET)
