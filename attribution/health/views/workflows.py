from django.http import HttpResponse
from django.shortcuts import render

from attribution.health.comparison import compare
from attribution.health.queries.workflows import busiest
from attribution.health.states import MIN_TURNS
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.queries.run_filter import RunFilter
from attribution.web import links
from attribution.web.timerange import TimeRange


@project_page()
def workflows(request: ProjectRequest) -> HttpResponse:
    during = TimeRange.from_request(request)
    found = busiest(RunFilter(request.project.id, during, env=links.environment(request)))
    context: dict[str, object] = {"time_range": during, "workflows": found, "least": MIN_TURNS}
    named = {workflow.name: workflow for workflow in found if workflow.name}
    if len(named) > 1:
        first = named.get(request.GET.get("first", "")) or next(iter(named.values()))
        others = (workflow for workflow in named.values() if workflow is not first)
        # The workflow with the fewest agents is the likeliest baseline.
        baseline = named.get(request.GET.get("baseline", "")) or min(
            others, key=lambda workflow: round(workflow.agents)
        )
        context |= {"names": list(named), "first": first, "baseline": baseline, "lines": compare(first, baseline)}
    return render(request, "health/workflows.html", context)
