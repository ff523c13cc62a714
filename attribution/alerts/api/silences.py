from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.alerts import silences
from attribution.alerts.models import SELECTOR_FIELDS, Silence
from attribution.projects import audit
from attribution.projects.api import ProjectAPIView, paginate, paginated_schema, validated


class SilenceSerializer(serializers.ModelSerializer[Silence]):
    state = serializers.CharField(read_only=True, help_text="scheduled, active or expired.")

    class Meta:
        model = Silence
        read_only_fields = ["id", "created_by"]
        fields = [*SELECTOR_FIELDS, "reason", "starts_at", "ends_at", "state", *read_only_fields]


class SilencesView(ProjectAPIView):
    @paginated_schema(SilenceSerializer, summary="List silences")
    def get(self, request: Request) -> Response:
        return paginate(request, self.project.silences.order_by("id"), SilenceSerializer().to_representation)

    @extend_schema(summary="Add a silence", request=SilenceSerializer, responses={201: SilenceSerializer})
    def post(self, request: Request) -> Response:
        wanted = validated(SilenceSerializer(data=request.data))
        silence = Silence(project=self.project, created_by=self.actor, **wanted)
        silences.start(silence, timezone.now())
        audit.record(request, "added silence", silence, until=silence.ends_at, patterns=silence.patterns)
        return Response(SilenceSerializer(silence).data, status=201)


class SilenceView(ProjectAPIView):
    @extend_schema(summary="End a silence now", responses={204: None})
    def delete(self, request: Request, silence_id: int) -> Response:
        silence = get_object_or_404(self.project.silences, pk=silence_id)
        silences.end(silence, timezone.now())
        audit.record(request, "ended silence", silence)
        return Response(status=204)
