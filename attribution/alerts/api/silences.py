from django.shortcuts import get_object_or_404
from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.alerts import silences
from attribution.alerts.models import SELECTOR_FIELDS, Silence
from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.projects import audit


class SilenceSerializer(serializers.ModelSerializer[Silence]):
    state = serializers.CharField(read_only=True, help_text="scheduled, active or expired.")

    class Meta:
        model = Silence
        read_only_fields = ["id", "created_by"]
        fields = [*SELECTOR_FIELDS, "reason", "starts_at", "ends_at", "state", *read_only_fields]


class SilencesView(ProjectAPIView):
    @operation("List silences", page_of=SilenceSerializer)
    def get(self, request: Request) -> Response:
        return paginate(request, self.project.silences.order_by("id"), SilenceSerializer().to_representation)

    @operation("Add a silence", body=SilenceSerializer, answer=SilenceSerializer, statuses=[201])
    def post(self, request: Request) -> Response:
        wanted = validated(SilenceSerializer(data=request.data))
        silence = Silence(project=self.project, created_by=self.actor, **wanted)
        silences.start(silence, timezone.now())
        audit.record(request, "added silence", silence, until=silence.ends_at, patterns=silence.patterns)
        return Response(SilenceSerializer(silence).data, status=201)


class SilenceView(ProjectAPIView):
    @operation("End a silence now")
    def delete(self, request: Request, silence_id: int) -> Response:
        silence = get_object_or_404(self.project.silences, pk=silence_id)
        silences.end(silence, timezone.now())
        audit.record(request, "ended silence", silence)
        return Response(status=204)
