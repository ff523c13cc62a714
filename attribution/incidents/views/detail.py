"""An incident's page, the parts of it that load later, and its exports."""

from typing import Any

from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.utils.http import content_disposition_header

from attribution.incidents import charts
from attribution.incidents.contrast import differences
from attribution.incidents.episodes import earlier_episodes
from attribution.incidents.fixes import fix_of
from attribution.incidents.forms import SNOOZES, ResolveForm
from attribution.incidents.from_drift import ended_drift, related_drift
from attribution.incidents.guards.in_force import can_be_guarded, runs_waiting
from attribution.incidents.inbox import by_impact
from attribution.incidents.models import Incident, Pattern, Source, guards_of
from attribution.incidents.post_mortem import post_mortem
from attribution.incidents.queries import runs
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.queries.traits import sample_traits
from attribution.incidents.queries.versions import seen_versions
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.loading import load_analysis
from attribution.web import links
from attribution.web.exports import csv_response
from attribution.web.timerange import TimeRange

PAGE_SIZE = 10
MOST_MERGE_TARGETS = 100
MOST_VERSIONS = 100


def incident_or_404(request: ProjectRequest, incident_id: int) -> Incident:
    return get_object_or_404(request.project.incidents, pk=incident_id)


def responders(request: ProjectRequest) -> QuerySet[User]:
    members = Q(memberships__project=request.project, memberships__role__in=[Role.RESPONDER, Role.ADMIN])
    return User.objects.filter(members | Q(is_superuser=True), is_active=True).distinct().order_by("username")


@project_page()
def detail(request: ProjectRequest, incident_id: int) -> HttpResponse:
    incident = incident_or_404(request, incident_id)
    change = incident.explanation and incident.explanation.change
    others = request.project.incidents.active().filter(environment=incident.environment).exclude(pk=incident.pk)
    others = others.none() if incident.is_overflow else others.exclude(source=Source.OVERFLOW)
    episodes = earlier_episodes(incident)
    context: dict[str, Any] = {
        "incident": incident,
        "change": change,
        "resolve_form": ResolveForm(initial={"dimension": change.dimension if change else "service_version"}),
        "episodes": episodes,
        "has_returned": any(episode.ending for episode in episodes),
        "ended_drifts": ended_drift(incident),
        "snoozes": SNOOZES,
        "responders": responders(request),
        "targets": by_impact(others.with_runs() if incident.has_runs else others, timezone.now())[:MOST_MERGE_TARGETS],
    }
    if incident.has_runs:
        context |= _about_runs(request, incident)
    return render(request, "incidents/detail.html", context | {"drifts": related_drift(incident)})


def _about_runs(request: ProjectRequest, incident: Incident) -> dict[str, Any]:
    chosen = IncidentRows.of(incident)
    is_ranged = any(request.GET.get(name) for name in links.RANGE_PARAMS)
    during = TimeRange.from_request(request) if is_ranged else charts.span_of(incident, timezone.now())
    reach, kept = runs.reach(chosen), incident.kept_runs.first()
    page = Paginator(range(reach.runs), PAGE_SIZE).get_page(request.GET.get("page"))
    return {
        "fix": fix_of(incident),
        "guards": [(saved, runs_waiting(saved)) for saved in guards_of(incident)],
        "can_be_guarded": can_be_guarded(incident),
        "pattern": Pattern.objects.filter(incident=incident, all_bad__gt=0).first(),
        "patterns": incident.patterns.exclude(place=None).select_related("incident").order_by("place"),
        "kept": kept,
        "analysis": kept and load_analysis(request.project, kept.run_id),
        "reach": reach,
        # The saved count lags behind the list by a review, and still includes the runs that have expired.
        "run_count": max(reach.runs, incident.run_count),
        "during": during,
        "is_ranged": is_ranged,
        "rate_chart": charts.rate_chart(incident, chosen, during, request.path),
        "page": page,
        "runs": runs.affected_runs(chosen, PAGE_SIZE, max(page.start_index() - 1, 0)),
    }


@project_page()
def contrast(request: ProjectRequest, incident_id: int) -> HttpResponse:
    incident = incident_or_404(request, incident_id)
    bad, good = sample_traits(
        IncidentRows.of(incident), incident.began_at, incident.last_seen_at, incident.needs_a_judge
    )
    context = {"differences": differences(bad, good), "bad": len(bad), "good": len(good)}
    return render(request, "incidents/contrast.html", context)


@project_page()
def versions(request: ProjectRequest, incident_id: int) -> HttpResponse:
    seen = seen_versions(IncidentRows.of(incident_or_404(request, incident_id)))
    return render(request, "incidents/versions.html", {"versions": seen[::-1][:MOST_VERSIONS]})


@project_page()
def export_runs(request: ProjectRequest, incident_id: int) -> HttpResponse:
    rows = runs.export_rows(IncidentRows.of(incident_or_404(request, incident_id)))
    return csv_response(f"incident-{incident_id}-runs.csv", runs.EXPORT_HEADER, rows)


@project_page()
def export_post_mortem(request: ProjectRequest, incident_id: int) -> HttpResponse:
    incident = incident_or_404(request, incident_id)
    disposition = content_disposition_header(True, f"incident-{incident_id}-post-mortem.md")
    text = post_mortem(incident, runs.reach(IncidentRows.of(incident)))
    return HttpResponse(text, "text/markdown; charset=utf-8", headers={"Content-Disposition": disposition})
