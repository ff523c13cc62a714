from functools import partial

from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.lineage.combinations import DIMENSIONS
from attribution.api.base import ProjectAPIView
from attribution.api.errors import Conflict, validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.incidents import actions
from attribution.incidents.documents import (
    AffectedRunDocument,
    DetailDocument,
    IncidentDocument,
    detail_document,
    incident_document,
    run_document,
)
from attribution.incidents.forms import MAX_COMMENT, MAX_VERSION
from attribution.incidents.models import Incident, Severity, State
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.queries.runs import affected_runs
from attribution.projects import audit


class IncidentQuery(serializers.Serializer[None]):
    state = serializers.ChoiceField(State.values, required=False)
    severity = serializers.ChoiceField(Severity.values, required=False)
    env = serializers.CharField(required=False, source="environment", help_text="The environment.")
    worker = serializers.CharField(required=False)
    contract_id = serializers.CharField(required=False, source="contract")
    owner = serializers.CharField(required=False)


class ResolutionSerializer(serializers.Serializer[None]):
    note = serializers.CharField(default="", allow_blank=True, max_length=MAX_COMMENT)
    dimension = serializers.ChoiceField(DIMENSIONS, required=False)
    version = serializers.CharField(
        required=False, max_length=MAX_VERSION, help_text="The version, of `dimension`, that holds the fix."
    )
    upcoming = serializers.BooleanField(
        default=None, allow_null=True, help_text="True if that version is still to be deployed, however it is spelt."
    )

    def validate(self, attrs: dict[str, str]) -> dict[str, str]:
        if ("dimension" in attrs) != ("version" in attrs):
            raise serializers.ValidationError("Give both `dimension` and `version`, or neither.")
        return attrs


class CommentSerializer(serializers.Serializer[None]):
    text = serializers.CharField(max_length=MAX_COMMENT)


class IncidentsView(ProjectAPIView):
    @operation("List incidents", query=IncidentQuery, page_of=IncidentDocument, operation_id="incidents_list")
    def get(self, request: Request) -> Response:
        """Oldest first, so that new ones do not shift the pages. One that is merged into another is left out."""
        chosen = validated(IncidentQuery(data=request.query_params))
        worker = chosen.pop("worker", "")
        found = self.project.incidents.filter(merged_into=None, **chosen)
        found = found.of_workers(worker) if worker else found
        return paginate(request, found.select_related("assignee").order_by("pk"), incident_document)


class OneIncidentView(ProjectAPIView):
    def incident(self, incident_id: int) -> Incident:
        return get_object_or_404(self.project.incidents, pk=incident_id)

    def changed(self, incident: Incident, action: str) -> Response:
        audit.record(self.request, action, incident)
        return Response(detail_document(incident))


class IncidentView(OneIncidentView):
    @operation("Read an incident", answer=DetailDocument)
    def get(self, request: Request, incident_id: int) -> Response:
        """`evidence` holds the chains of its typical runs, which outlive their traces."""
        return Response(detail_document(self.incident(incident_id)))


class RunsView(OneIncidentView):
    @operation("List an incident's runs", page_of=AffectedRunDocument)
    def get(self, request: Request, incident_id: int) -> Response:
        """Newest first."""
        return paginate(request, partial(affected_runs, IncidentRows.of(self.incident(incident_id))), run_document)


class AcknowledgeView(OneIncidentView):
    @operation("Acknowledge an incident", answer=DetailDocument)
    def post(self, request: Request, incident_id: int) -> Response:
        """Answers 409 if it is resolved."""
        incident = self.incident(incident_id)
        try:
            actions.acknowledge(incident, self.actor, timezone.now())
        except actions.RefusedError as refusal:
            raise Conflict(str(refusal)) from refusal
        return self.changed(incident, "acknowledged incident")


class ResolveView(OneIncidentView):
    @operation("Resolve an incident", body=ResolutionSerializer, answer=DetailDocument)
    def post(self, request: Request, incident_id: int) -> Response:
        """With a version, runs of the versions that it replaces do not reopen the incident."""
        incident = self.incident(incident_id)
        try:
            actions.resolve(incident, self.actor, timezone.now(), **validated(ResolutionSerializer(data=request.data)))
        except actions.RefusedError as refusal:
            raise serializers.ValidationError({"version": str(refusal)}) from refusal
        return self.changed(incident, "resolved incident")


class CommentsView(OneIncidentView):
    @operation("Comment on an incident", body=CommentSerializer, answer=DetailDocument)
    def post(self, request: Request, incident_id: int) -> Response:
        incident = self.incident(incident_id)
        actions.comment(incident, self.actor, timezone.now(), **validated(CommentSerializer(data=request.data)))
        return self.changed(incident, "commented on incident")


urlpatterns = [
    path("incidents", IncidentsView.as_view(), name="list"),
    path("incidents/<int:incident_id>", IncidentView.as_view(), name="detail"),
    path("incidents/<int:incident_id>/runs", RunsView.as_view(), name="runs"),
    path("incidents/<int:incident_id>/acknowledge", AcknowledgeView.as_view(), name="acknowledge"),
    path("incidents/<int:incident_id>/resolve", ResolveView.as_view(), name="resolve"),
    path("incidents/<int:incident_id>/comments", CommentsView.as_view(), name="comments"),
]
