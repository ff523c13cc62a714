from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.alerts import delivery_log
from attribution.alerts.models import Attempt, Delivery, Status
from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate


class DeliveryQuery(serializers.Serializer[None]):
    channel = serializers.IntegerField(required=False, **delivery_log.ID_RANGE)
    incident = serializers.IntegerField(required=False, **delivery_log.ID_RANGE)
    status = serializers.ChoiceField(Status.choices, required=False)


class DeliveryAttemptSerializer(serializers.ModelSerializer[Attempt]):
    class Meta:
        model = Attempt
        fields = ["at", "duration_ms", "error"]


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    status = serializers.CharField(help_text=", ".join(Status.values))
    attempts = DeliveryAttemptSerializer(source="latest_attempts", many=True, help_text="The latest, newest first.")

    class Meta:
        model = Delivery
        times = ["queued_at", "due_at", "delivered_at"]
        fields = ["id", "channel", "incident", "event", "status", *times, "summary_id", "attempt_count", "attempts"]


class DeliveriesView(ProjectAPIView):
    @operation("List deliveries, oldest first", query=DeliveryQuery, page_of=DeliverySerializer)
    def get(self, request: Request) -> Response:
        query = validated(DeliveryQuery(data=request.query_params))
        found = delivery_log.deliveries(self.project, query).order_by("id")
        return paginate(request, found, DeliverySerializer().to_representation)
