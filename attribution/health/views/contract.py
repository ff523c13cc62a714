"""A contract's figures, which its page loads."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from attribution.health import charts
from attribution.health.board import Counts
from attribution.health.queries.filters import Turns, Violations, any_of
from attribution.health.tallies import Basis
from attribution.health.views.figures import turn_figures, violation_figures
from attribution.health.views.rows import ShownRow
from attribution.projects.pages import ProjectRequest, project_page
from attribution.web import links
from attribution.web.timerange import TimeRange


@project_page()
def figures(request: ProjectRequest) -> HttpResponse:
    project_id, contract_id = request.project.id, request.GET.get("contract", "")
    if not contract_id:
        return redirect(links.project_url(request, "health:board"))
    during, environment = TimeRange.from_request(request), links.environment(request)
    counts = Counts.about(contract_id, project_id, during, environment)
    contract = counts.contracts.get(contract_id)
    page_url = links.project_url(request, "contracts:detail", contract_id)
    rows = [ShownRow(request, during, row) for row in counts.without("part").health() if row.contract_id == contract_id]
    context: dict[str, Any] = {"time_range": during, "rows": rows}
    # One violation among a handful of turns would set the scale for all the lines.
    telling = [row for row in rows if row.health.compliance is not None]
    if judged := telling or [row for row in rows if row.health.ratio.turns]:
        context["history"] = charts.history(during, [(row.health, row.violated_url) for row in judged], page_url)
    if rows:
        worst = rows[0].health
        whose = any_of("worker", worst.workers) if worst.basis is Basis.REPORTS else {"contract": contract_id}
        budget = contract.limits.get("latency_ms") if contract else None
        context |= turn_figures(request, Turns(project_id, during, environment, **whose), page_url, budget)
        context |= violation_figures(request, Violations(project_id, during, environment, contract=contract_id))
    return render(request, "health/contract_figures.html", context)
