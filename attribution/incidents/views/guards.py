"""Finding more like an incident: proposed guards, an editor that tries one on history, and keeping them."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from attribution.analysis.guards.backtesting import Backtest
from attribution.incidents.actions import RefusedError
from attribution.incidents.forms import GuardForm
from attribution.incidents.guards import in_force, trials
from attribution.incidents.models import Incident, SavedGuard
from attribution.incidents.views.detail import incident_or_404
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page


def _guardable(request: ProjectRequest, incident_id: int) -> Incident:
    incident = incident_or_404(request, incident_id)
    if not in_force.can_be_guarded(incident):
        raise Http404("This incident cannot have a guard.")
    return incident


def _shown(request: ProjectRequest, backtest: Backtest) -> dict[str, Any]:
    form = GuardForm(initial=backtest.guard.document(), project=request.project)
    return {"backtest": backtest, "form": form}


@project_page()
def find_more(request: ProjectRequest, incident_id: int) -> HttpResponse:
    """The proposals load after the page, because they take some seconds."""
    incident = _guardable(request, incident_id)
    form = GuardForm(initial={"worker": incident.worker}, project=request.project)
    return render(request, "incidents/guards/find.html", {"incident": incident, "form": form})


@project_page()
def proposed(request: ProjectRequest, incident_id: int) -> HttpResponse:
    incident = _guardable(request, incident_id)
    history = trials.history_of(incident, request.GET.get("run", ""))
    found = [_shown(request, backtest) for backtest in trials.proposals(incident, history)]
    return render(request, "incidents/guards/proposed.html", {"incident": incident, "history": history, "found": found})


@project_page()
@require_POST
def try_out(request: ProjectRequest, incident_id: int) -> HttpResponse:
    incident, form = _guardable(request, incident_id), GuardForm(request.POST, project=request.project)
    context: dict[str, Any] = {"incident": incident, "form": form, "is_edited": True}
    if form.is_valid():
        history = trials.history_of(incident)
        context |= {"history": history, "backtest": history.backtest(form.guard)}
    return render(request, "incidents/guards/card.html", context)


@project_page(Role.RESPONDER)
@require_POST
def add(request: ProjectRequest, incident_id: int) -> HttpResponse:
    incident, form = _guardable(request, incident_id), GuardForm(request.POST, project=request.project)
    if form.is_valid():
        try:
            in_force.add_guard(incident, request.user.get_username(), timezone.now(), form.guard)
        except RefusedError as refusal:
            form.add_error(None, str(refusal))
        else:
            audit.record(request, "added guard to incident", incident)
            messages.success(request, "The guard is in force. Stored runs that match it will join this incident.")
            return redirect(incident)
    return render(request, "incidents/guards/find.html", {"incident": incident, "form": form}, status=400)


@project_page(Role.RESPONDER)
@require_POST
def remove(request: ProjectRequest, incident_id: int, guard_id: int) -> HttpResponse:
    incident = incident_or_404(request, incident_id)
    saved = get_object_or_404(SavedGuard, incident=incident, pk=guard_id)
    in_force.remove_guard(saved, request.user.get_username(), timezone.now())
    audit.record(request, "removed guard from incident", incident)
    return redirect(incident.merged_into or incident)
