from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.projects import audit, keys
from attribution.projects.forms import MAX_RATE_LIMIT
from attribution.projects.models import ApiKey, AuditEntry, Project, Scope


class ProjectSerializer(serializers.ModelSerializer[Project]):
    class Meta:
        model = Project
        fields = ["slug", "name", "simulated"]


class KeySerializer(serializers.ModelSerializer[ApiKey]):
    created_by = serializers.CharField(
        read_only=True, allow_null=True, help_text="Its author. A key made with another key has that one's author."
    )

    class Meta:
        model = ApiKey
        read_only_fields = ["id", "prefix", "created_at", "last_used_at", "revoked_at"]
        fields = ["name", "scope", "rate_limit", "created_by", *read_only_fields]
        extra_kwargs = {"rate_limit": {"min_value": 1, "max_value": MAX_RATE_LIMIT, "help_text": "Requests a second."}}


class IssuedKeySerializer(KeySerializer):
    secret = serializers.CharField(help_text="Given only in this answer.")

    class Meta(KeySerializer.Meta):
        fields = [*KeySerializer.Meta.fields, "secret"]


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    class Meta:
        model = AuditEntry
        fields = ["id", "at", "actor", "address", "action", "target", "details"]


class AuditQuery(serializers.Serializer[None]):
    q = serializers.CharField(required=False, help_text="Words in the actor, action or target.")


class ProjectView(ProjectAPIView):
    @operation("The key's project", answer=ProjectSerializer)
    def get(self, request: Request) -> Response:
        return Response(ProjectSerializer(self.project).data)


class KeysView(ProjectAPIView):
    read_scope = Scope.ADMIN

    @operation("List keys", page_of=KeySerializer)
    def get(self, request: Request) -> Response:
        return paginate(
            request, self.project.keys.select_related("created_by").order_by("id"), KeySerializer().to_representation
        )

    @operation("Create a key", body=KeySerializer, answer=IssuedKeySerializer, statuses=[201])
    def post(self, request: Request) -> Response:
        wanted = validated(KeySerializer(data=request.data))
        key, secret = keys.issue(self.project, by=self.key.created_by, **wanted)
        audit.record(request, "created key", key, scope=key.scope)
        return Response({**KeySerializer(key).data, "secret": secret}, status=201)


class KeyView(ProjectAPIView):
    read_scope = Scope.ADMIN

    @operation("Revoke a key")
    def delete(self, request: Request, key_id: int) -> Response:
        key = get_object_or_404(self.project.keys, pk=key_id)
        keys.revoke(key)
        audit.record(request, "revoked key", key)
        return Response(status=204)


class AuditView(ProjectAPIView):
    read_scope = Scope.ADMIN

    @operation("List the audit log, oldest first", query=AuditQuery, page_of=AuditEntrySerializer)
    def get(self, request: Request) -> Response:
        entries = audit.entries(self.project, request.query_params.get("q", "")).order_by("id")
        return paginate(request, entries, AuditEntrySerializer().to_representation)
