"""An incident's guards over HTTP."""

from typing import TypedDict

from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from rest_framework import status
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.guards.backtesting import Backtest
from attribution.analysis.guards.guard import Guard, GuardError
from attribution.api.errors import Conflict
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.incidents.actions import RefusedError
from attribution.incidents.api import OneIncidentView
from attribution.incidents.documents import GuardDocument, guard_document
from attribution.incidents.guards import in_force, trials
from attribution.incidents.models import Incident
from attribution.projects import audit


class CatchDocument(TypedDict):
    tried: int
    matched: int
    unchecked: int
    example_run_ids: list[str]


class TrialDocument(TypedDict):
    guard: dict[str, str]
    groups: dict[str, CatchDocument]
    why_unchecked: str


def _trial_document(backtest: Backtest) -> TrialDocument:
    groups: dict[str, CatchDocument] = {
        group: {
            "tried": catch.tried,
            "matched": catch.matched,
            "unchecked": catch.unchecked,
            "example_run_ids": [match.run_id for match in catch.examples],
        }
        for group, catch in backtest.groups.items()
    }
    return {"guard": backtest.guard.document(), "groups": groups, "why_unchecked": backtest.why_unchecked}


class _GuardingView(OneIncidentView):
    def guardable(self, incident_id: int) -> Incident:
        if not in_force.can_be_guarded(incident := self.incident(incident_id)):
            raise Conflict(in_force.NOT_GUARDABLE)
        return incident

    def guard(self) -> Guard:
        try:
            return trials.usable_guard(self.project, self.request.data)
        except GuardError as error:
            raise ValidationError(str(error)) from None


class ProposalsView(_GuardingView):
    @operation("Propose guards", page_of=TrialDocument, operation_id="incidents_guard_proposals")
    def get(self, request: Request, incident_id: int) -> Response:
        """Best first, each with its back-test. It reads stored conversations, and takes some seconds."""
        incident = self.guardable(incident_id)
        found = trials.proposals(incident, trials.history_of(incident))
        return paginate(request, found, _trial_document)


class BacktestView(_GuardingView):
    @operation("Try a guard on history", body=dict, answer=TrialDocument)
    def post(self, request: Request, incident_id: int) -> Response:
        incident, guard = self.guardable(incident_id), self.guard()
        return Response(_trial_document(trials.history_of(incident).backtest(guard)))


class GuardsView(_GuardingView):
    @operation("Add a guard", body=dict, answer=GuardDocument, statuses=[201])
    def post(self, request: Request, incident_id: int) -> Response:
        """Takes a proposal's `guard`, or one of your own. Adding the same guard again changes nothing."""
        incident = self.guardable(incident_id)
        try:
            saved = in_force.add_guard(incident, self.actor, timezone.now(), self.guard())
        except RefusedError as refusal:
            raise Conflict(str(refusal)) from refusal
        audit.record(request, "added guard to incident", incident)
        return Response(guard_document(saved), status.HTTP_201_CREATED)


class GuardView(OneIncidentView):
    @operation("Remove a guard")
    def delete(self, request: Request, incident_id: int, guard_id: int) -> Response:
        """The runs that only it had matched leave the incident."""
        incident = self.incident(incident_id)
        in_force.remove_guard(get_object_or_404(incident.saved_guards, pk=guard_id), self.actor, timezone.now())
        audit.record(request, "removed guard from incident", incident)
        return Response(status=status.HTTP_204_NO_CONTENT)


urlpatterns = [
    path("incidents/<int:incident_id>/guards", GuardsView.as_view(), name="guards"),
    path("incidents/<int:incident_id>/guards/proposals", ProposalsView.as_view(), name="guard_proposals"),
    path("incidents/<int:incident_id>/guards/backtest", BacktestView.as_view(), name="guard_backtest"),
    path("incidents/<int:incident_id>/guards/<int:guard_id>", GuardView.as_view(), name="guard"),
]
