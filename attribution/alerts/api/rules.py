from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.alerts import preview
from attribution.alerts.models import SELECTOR_FIELDS, Channel, Rule
from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.incidents.models import Severity
from attribution.projects import audit


class OwnChannel(serializers.PrimaryKeyRelatedField[Channel]):
    def get_queryset(self) -> QuerySet[Channel]:
        return Channel.objects.filter(project=self.context["project"])


# Declared as a string, or the OpenAPI schema would list the severity enum under two names.
@extend_schema_field(str)
class LeastSeverity(serializers.ChoiceField):
    def __init__(self) -> None:
        super().__init__(Severity.choices, required=False, help_text=", ".join(Severity.values))


class RuleSerializer(serializers.ModelSerializer[Rule]):
    serializer_related_field = OwnChannel
    min_severity = LeastSeverity()

    class Meta:
        model = Rule
        fields = ["id", "name", *SELECTOR_FIELDS, "min_severity", "channels", "escalate_to", "escalate_after_minutes"]


class PreviewQuery(serializers.ModelSerializer[Rule]):
    class Meta:
        model = Rule
        fields = [*SELECTOR_FIELDS, "min_severity", "escalate_after_minutes"]


class PastPageSerializer(serializers.Serializer[preview.Page]):
    incident = serializers.IntegerField(source="incident.pk")
    title = serializers.CharField(source="incident.title")
    url = serializers.URLField(source="incident.url")
    severity = serializers.ChoiceField(Severity.choices)
    paged_at = serializers.DateTimeField()
    answered_at = serializers.DateTimeField(allow_null=True)
    escalated = serializers.BooleanField(help_text="It stayed unanswered for escalate_after_minutes.")


class RulesView(ProjectAPIView):
    @operation("List routing rules", page_of=RuleSerializer, operation_id="alert_rules_list")
    def get(self, request: Request) -> Response:
        rules = self.project.alert_rules.order_by("id").prefetch_related("channels", "escalate_to")
        return paginate(request, rules, RuleSerializer().to_representation)

    @operation("Add a routing rule", body=RuleSerializer, answer=RuleSerializer, statuses=[201])
    def post(self, request: Request) -> Response:
        return Response(_save(self, None), status=201)


class RuleView(ProjectAPIView):
    @operation("Get a routing rule", answer=RuleSerializer)
    def get(self, request: Request, rule_id: int) -> Response:
        return Response(RuleSerializer(get_object_or_404(self.project.alert_rules, pk=rule_id)).data)

    @operation("Change a routing rule", body=RuleSerializer, answer=RuleSerializer)
    def patch(self, request: Request, rule_id: int) -> Response:
        return Response(_save(self, get_object_or_404(self.project.alert_rules, pk=rule_id)))

    @operation("Remove a routing rule")
    def delete(self, request: Request, rule_id: int) -> Response:
        rule = get_object_or_404(self.project.alert_rules, pk=rule_id)
        rule.delete()
        audit.record(request, "removed alert rule", rule)
        return Response(status=204)


class PreviewView(ProjectAPIView):
    @operation("What a rule would have sent in the last 30 days", query=PreviewQuery, page_of=PastPageSerializer)
    def get(self, request: Request) -> Response:
        query = validated(PreviewQuery(data=request.query_params))
        pages = preview.replay(Rule(project=self.project, **query), True, timezone.now())
        return paginate(request, [page for page in pages if page.matched], PastPageSerializer().to_representation)


def _save(view: ProjectAPIView, rule: Rule | None) -> Any:
    wanted = RuleSerializer(rule, data=view.request.data, partial=bool(rule), context={"project": view.project})
    wanted.is_valid(raise_exception=True)
    with transaction.atomic():
        saved = wanted.save(project=view.project)
    audit.record(view.request, "changed alert rule" if rule else "added alert rule", saved)
    return wanted.data
