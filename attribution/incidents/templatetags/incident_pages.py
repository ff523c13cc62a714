"""What the incident pages, and the panels on other apps' pages, look up."""

from dataclasses import dataclass

from django import template
from django.db.models import QuerySet
from django.template import Context
from django.utils import timezone

from attribution.analysis.chain.build import BAD_BUT_UNPROVEN
from attribution.analysis.findings import Analysis
from attribution.analysis.guards.backtesting import Group
from attribution.analysis.guards.guard import Guard
from attribution.incidents.causes import Cause, find_causes
from attribution.incidents.episodes import headed_entries
from attribution.incidents.forms import GUARD_FORMS, ProfileForm
from attribution.incidents.inbox import by_impact
from attribution.incidents.models import Change, Incident, Severity, State, Suppression, of_worker
from attribution.incidents.owners import Ownership, ownership
from attribution.incidents.patterns import incident_of
from attribution.web import links

register = template.Library()
register.filter(headed_entries)

TONES: dict[str, str] = {
    Severity.CRITICAL: "bad",
    Severity.HIGH: "bad",
    Severity.MEDIUM: "warn",
    State.ACKNOWLEDGED: "info",
    State.REGRESSED: "warn",
    State.RESOLVED: "good",
    Change.PAGED: "bad",
    Change.SEVERITY_RAISED: "bad",
    Change.COMMENTED: "accent",
    "fixed": "good",
    "back": "bad",
}
GROUPS = {
    Group.INCIDENT: ("In this incident", "accent"),
    Group.UNJUDGED: ("Not judged", "warn"),
    Group.OTHER_BAD: ("Other bad results", "warn"),
    Group.GOOD: ("Judged good", "bad"),
}


@dataclass(frozen=True, slots=True)
class RunCause:
    cause: Cause
    incident: Incident | None
    suppression: Suppression | None


@register.filter
def tone(name: str) -> str:
    """The colour of the badge for a severity, a state, a change or a fix."""
    return TONES.get(name, "neutral")


@register.filter
def lead_first(reason: str) -> str:
    """For a row of one line, which the opening that all such runs share would fill."""
    return reason.replace(BAD_BUT_UNPROVEN, "Lead: ", 1)


@register.filter
def form_name(guard: Guard) -> str:
    return GUARD_FORMS[guard.form]


@register.filter
def group_name(group: Group) -> str:
    return GROUPS[group][0]


@register.filter
def group_tone(group: Group) -> str:
    return GROUPS[group][1]


@register.simple_tag(takes_context=True)
def run_causes(context: Context, analysis: Analysis) -> list[RunCause]:
    project, found = context["project"], []
    for cause in find_causes(analysis):
        incident = incident_of(project.id, analysis, cause)
        suppression = of_worker(
            project.suppressions.filter(field=cause.field_name, kind=cause.kind), cause.worker
        ).first()
        found.append(RunCause(cause, incident and (incident.merged_into or incident), suppression))
    return found


@register.simple_tag(takes_context=True)
def active_incidents(context: Context, worker: str = "") -> QuerySet[Incident]:
    found = context["project"].incidents.active().concerning(links.environment(context["request"]))
    return by_impact(found.of_workers(worker) if worker else found, timezone.now())


@register.filter
def pressing(incidents: QuerySet[Incident]) -> list[Incident]:
    return [incident for incident in incidents if incident.is_pressing]


@register.simple_tag(takes_context=True)
def worker_ownership(context: Context, worker: str) -> Ownership:
    return ownership(context["project"].id, worker)


@register.simple_tag(takes_context=True)
def profile_form(context: Context, worker: str) -> ProfileForm:
    saved = of_worker(context["project"].worker_profiles.all(), worker).values("owner", "runbook").last()
    return ProfileForm(initial={"worker": worker, **(saved or {})})
