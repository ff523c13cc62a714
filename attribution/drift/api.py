from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from django.utils import timezone
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.drift import actions
from attribution.drift.models import Series, State
from attribution.lineage.documents import ExplanationDocument, explanation_document
from attribution.projects import audit
from attribution.projects.addresses import absolute_url

COLUMNS = (
    "id",
    "environment",
    "worker",
    "field",
    "state",
    "description",
    "changed_at",
    "muted",
    "normal_since",
    "turns_needed",
    "window_turns",
    "window_seconds",
    "smallest_change",
)


class SeriesDocument(ExplanationDocument):
    id: int
    url: str
    environment: str
    worker: str
    field: str
    state: str
    description: str
    changed_at: datetime | None
    muted: bool
    normal_since: datetime | None
    turns_needed: int
    window_turns: int
    window_seconds: float
    smallest_change: str


class SeriesQuery(serializers.Serializer[None]):
    worker = serializers.CharField(required=False)
    field = serializers.CharField(required=False)
    env = serializers.CharField(required=False, source="environment")
    state = serializers.ChoiceField(State.choices, required=False)


class SeriesChange(serializers.Serializer[None]):
    muted = serializers.BooleanField()


class SeriesView(ProjectAPIView):
    def document(self, series: Series) -> dict[str, Any]:
        columns = {name: getattr(series, name) for name in COLUMNS}
        url = absolute_url(self.request, series.get_absolute_url())
        return columns | {"url": url} | explanation_document(series.explanation)

    def series(self, series_id: int) -> Series:
        return get_object_or_404(Series, project=self.project, pk=series_id)


class SeriesListView(SeriesView):
    @operation("Watched series and their drift", query=SeriesQuery, page_of=SeriesDocument, operation_id="drift_list")
    def get(self, request: Request) -> Response:
        query = validated(SeriesQuery(data=request.query_params))
        found = Series.objects.filter(project=self.project, **query).select_related("project")
        return paginate(request, found.order_by("pk"), self.document)


class SeriesDetailView(SeriesView):
    @operation("One series", answer=SeriesDocument)
    def get(self, request: Request, series_id: int) -> Response:
        return Response(self.document(self.series(series_id)))

    @operation("Mute or unmute a series", body=SeriesChange, answer=SeriesDocument)
    def patch(self, request: Request, series_id: int) -> Response:
        series, change = self.series(series_id), validated(SeriesChange(data=request.data))
        actions.set_muted(series, change["muted"], self.actor)
        audit.record(request, "muted series" if series.muted else "unmuted series", series)
        return Response(self.document(series))


class AcceptView(SeriesView):
    @operation("Accept a change as the new normal", answer=SeriesDocument)
    def post(self, request: Request, series_id: int) -> Response:
        series = self.series(series_id)
        try:
            actions.accept(series, timezone.now(), self.actor)
        except actions.NotDriftingError as error:
            raise exceptions.ValidationError(str(error)) from error
        audit.record(request, "accepted drift", series)
        return Response(self.document(series))
