"""The buttons of an incident's page, and of its panels on other pages."""

import functools
from collections.abc import Callable
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from attribution.analysis.findings import ViolationType
from attribution.incidents import actions
from attribution.incidents.actions import RefusedError
from attribution.incidents.forms import SNOOZES, CommentForm, FindingForm, ProfileForm, ResolveForm
from attribution.incidents.models import Incident
from attribution.incidents.owners import set_profile
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.queries.runs import findings
from attribution.incidents.views.detail import incident_or_404, responders
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, View, project_page
from attribution.web import links

Action = Callable[[ProjectRequest, Incident, str, datetime], None]


def _button(view: Callable[..., None]) -> View:
    """For responders. It leads back to the page that it is on, which shows any refusal."""

    @functools.wraps(view)
    def respond(request: ProjectRequest, **ids: int) -> HttpResponse:
        back = request.POST.get("next", "")
        if not (back.startswith("/") and url_has_allowed_host_and_scheme(back, None)):
            back = links.project_url(request, "incidents:list")
            if "incident_id" in ids:
                back = links.project_url(request, "incidents:detail", ids["incident_id"])
        try:
            view(request, **ids)
        except RefusedError as refusal:
            messages.error(request, str(refusal))
        return redirect(back)

    return project_page(Role.RESPONDER)(require_POST(respond))


def _on_incident(done: str) -> Callable[[Action], View]:
    def decorate(action: Action) -> View:
        def act(request: ProjectRequest, incident_id: int) -> None:
            incident = incident_or_404(request, incident_id)
            action(request, incident, request.user.get_username(), timezone.now())
            audit.record(request, done, incident)

        return _button(act)

    return decorate


def _cleaned(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise RefusedError(" ".join(f"{field.label}: {error}" for field in form for error in field.errors))
    return form.cleaned_data


@_on_incident("acknowledged incident")
def acknowledge(request: ProjectRequest, incident: Incident, actor: str, now: datetime) -> None:
    actions.acknowledge(incident, actor, now)


@_on_incident("resolved incident")
def resolve(request: ProjectRequest, incident: Incident, actor: str, now: datetime) -> None:
    was_active = incident.is_active
    actions.resolve(incident, actor, now, **_cleaned(ResolveForm(request.POST)))
    if not was_active:
        messages.info(request, "It had already been resolved. Anything that you added is on the timeline.")


@_on_incident("reopened incident")
def reopen(request: ProjectRequest, incident: Incident, actor: str, now: datetime) -> None:
    actions.reopen(incident, actor, now)


@_on_incident("commented on incident")
def comment(request: ProjectRequest, incident: Incident, actor: str, now: datetime) -> None:
    actions.comment(incident, actor, now, **_cleaned(CommentForm(request.POST)))


@_on_incident("assigned incident")
def assign(request: ProjectRequest, incident: Incident, actor: str, now: datetime) -> None:
    field = forms.ModelChoiceField(responders(request), required=False)
    actions.assign(incident, actor, now, _chosen(field, request, "assignee", "Choose a responder of this project."))


@_on_incident("snoozed incident")
def snooze(request: ProjectRequest, incident: Incident, actor: str, now: datetime) -> None:
    field = forms.ChoiceField(choices=[(name, name) for name in SNOOZES], required=False)
    length = _chosen(field, request, "length", f"Snooze for one of: {', '.join(SNOOZES)}.")
    actions.snooze(incident, actor, now, now + SNOOZES[length] if length else None)


@_on_incident("merged incident")
def merge(request: ProjectRequest, incident: Incident, actor: str, now: datetime) -> None:
    field = forms.ModelChoiceField(request.project.incidents.all())
    actions.merge(incident, actor, now, _chosen(field, request, "target", "Choose an incident to merge into."))


@_on_incident("separated incident")
def separate(request: ProjectRequest, incident: Incident, actor: str, now: datetime) -> None:
    actions.separate(incident, actor, now)


@_on_incident("marked incident not a fault")
def dismiss(request: ProjectRequest, incident: Incident, actor: str, now: datetime) -> None:
    if not incident.can_be_dismissed:
        raise RefusedError("Only what Backtrail found without a contract can be marked as not a fault.")
    actions.suppress(request.project.id, actor, now, findings(IncidentRows.of(incident)))


def _chosen(field: forms.Field, request: ProjectRequest, name: str, refusal: str) -> Any:
    try:
        return field.clean(request.POST.get(name, ""))
    except forms.ValidationError as error:
        raise RefusedError(refusal) from error


@_button
def suppress(request: ProjectRequest) -> None:
    finding = _cleaned(FindingForm(request.POST))
    if finding["kind"] in list(ViolationType):
        raise RefusedError("A violation is a fault for as long as its contract says so.")
    actions.suppress(request.project.id, request.user.get_username(), timezone.now(), [list(finding.values())])
    audit.record(request, "marked finding not a fault", **finding)


@_button
def unsuppress(request: ProjectRequest, suppression_id: int) -> None:
    suppression = get_object_or_404(request.project.suppressions, pk=suppression_id)
    audit.record(request, "made finding a fault again", suppression)
    actions.unsuppress(suppression, timezone.now())


@_button
def profile(request: ProjectRequest) -> None:
    given = _cleaned(ProfileForm(request.POST))
    set_profile(request.project.id, **given)
    audit.record(request, "set worker's owner", given["worker"], owner=given["owner"])
