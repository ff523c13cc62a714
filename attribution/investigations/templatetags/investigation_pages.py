"""What the panels on other apps' pages look up."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.template import Context

from attribution.analysis.findings import Analysis
from attribution.analysis.investigation.records import stored_findings
from attribution.contracts.books import current_contracts
from attribution.health.views.rows import ShownRow
from attribution.investigations.criteria import estimates
from attribution.investigations.project_model import endpoint_for, endpoint_of, investigator_of
from attribution.web import links
from attribution.web.timerange import TimeRange

register = template.Library()
register.filter("model_endpoint", endpoint_of)


@register.inclusion_tag("investigations/run.html", takes_context=True)
def run_investigation(context: Context, analysis: Analysis) -> dict[str, Any]:
    project, run = context["project"], analysis.run
    shown = {suspect.reason for suspect in analysis.chain.suspects}
    findings = [finding for each in run.conversation for finding in stored_findings(each)]
    return {
        **{name: context.get(name) for name in ("request", "project", "can_respond", "can_admin", "csrf_token")},
        "run": run,
        "endpoint": endpoint_for(investigator_of(project)),
        "investigation": project.investigations.filter(run_id__in=run.trace_ids).first(),
        "others": [finding for finding in findings if finding.reason not in shown],
    }


@register.inclusion_tag("investigations/criteria.html", takes_context=True)
def criteria(context: Context, rows: Iterable[ShownRow] = (), contract_id: str = "") -> dict[str, Any]:
    request, project = context["request"], context["project"]
    shown = {contract_id, *(row.health.contract_id for row in rows)}
    contracts = [contract for contract in current_contracts(project.id).values() if contract.id in shown]
    during = context.get("time_range") or TimeRange.from_request(request)
    if not (found := estimates(project, contracts, during, links.environment(request))):
        return {}
    investigator = investigator_of(project)
    is_sampling = bool(investigator.sample_percent and endpoint_for(investigator))
    return {"request": request, "project": project, "estimates": found, "is_sampling": is_sampling}
