from datetime import datetime
from typing import TypedDict

from django.shortcuts import get_object_or_404
from django.utils import timezone
from rest_framework import exceptions, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.maintenance import deletions, retention
from attribution.maintenance.forms import REQUESTABLE, DeletionForm
from attribution.maintenance.models import LONGEST_RETENTION_DAYS, Deletion
from attribution.projects.models import Scope


class DeletionDocument(TypedDict):
    id: int
    subject: str
    reference: str
    stage: str
    progress: float
    trace_count: int
    error: str
    requested_by: str
    requested_at: datetime
    finished_at: datetime | None


class DeletionRequestSerializer(serializers.Serializer[None]):
    subject = serializers.ChoiceField(REQUESTABLE)
    value = serializers.CharField(help_text="The id of the trace, conversation or user.")
    reference = serializers.CharField(default="", allow_blank=True, help_text="Such as a ticket number. It is kept.")


class RetentionSerializer(serializers.Serializer[None]):
    days = serializers.IntegerField(
        min_value=1, max_value=LONGEST_RETENTION_DAYS, allow_null=True, help_text="Null keeps everything."
    )


class PreviewQuery(serializers.Serializer[None]):
    days = serializers.IntegerField(min_value=1, max_value=LONGEST_RETENTION_DAYS)


def _document(deletion: Deletion) -> dict[str, object]:
    return {name: getattr(deletion, name) for name in DeletionDocument.__annotations__}


class DeletionsView(ProjectAPIView):
    read_scope = Scope.ADMIN

    @operation("List deletion requests", page_of=DeletionDocument, operation_id="deletions_list")
    def get(self, request: Request) -> Response:
        return paginate(request, deletions.listed(self.project), _document)

    @operation(
        "Delete a trace, a conversation or a user",
        body=DeletionRequestSerializer,
        answer=DeletionDocument,
        statuses=[202],
    )
    def post(self, request: Request) -> Response:
        """Whole runs are deleted, and it cannot be undone. `stage` is `done` once the bytes have left the disk."""
        given = validated(DeletionRequestSerializer(data=request.data))
        if not (form := DeletionForm(given)).is_valid():
            raise exceptions.ValidationError({name: list(map(str, errors)) for name, errors in form.errors.items()})
        deletion = deletions.request_deletion(request, self.project, **form.cleaned_data)
        return Response(_document(deletion), status=status.HTTP_202_ACCEPTED)


class DeletionView(ProjectAPIView):
    read_scope = Scope.ADMIN

    @operation("Follow a deletion request", answer=DeletionDocument)
    def get(self, request: Request, deletion_id: int) -> Response:
        return Response(_document(get_object_or_404(deletions.listed(self.project), pk=deletion_id)))


class RetentionView(ProjectAPIView):
    @operation("Read the retention", answer=RetentionSerializer)
    def get(self, request: Request) -> Response:
        return Response({"days": retention.days_kept(self.project)})

    @operation("Set the retention", body=RetentionSerializer, answer=RetentionSerializer)
    def put(self, request: Request) -> Response:
        """Older runs are removed within seconds."""
        given = validated(RetentionSerializer(data=request.data))
        retention.set_days(request, self.project, given["days"])
        return Response(given)


class PreviewView(ProjectAPIView):
    @operation("See what a retention would remove", query=PreviewQuery, answer=retention.Preview)
    def get(self, request: Request) -> Response:
        query = validated(PreviewQuery(data=request.query_params))
        return Response(retention.preview(self.project.id, query["days"], timezone.now()))
