from typing import Any

from django.forms import model_to_dict
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.api.base import ProjectAPIView
from attribution.api.errors import TooLarge, validated
from attribution.api.openapi import operation
from attribution.projects.models import Scope
from attribution.sources import masking
from attribution.sources.forms import MaskingForm
from attribution.sources.intake import Sender, turn_away
from attribution.sources.models import Masking, Source
from attribution.sources.violations import report_violations
from ingest.decoded import TooLargeError
from ingest.masking import READY
from ingest.store.errors import Overloaded
from ingest.violations import VIOLATION_TYPES


class ViolationReportSerializer(serializers.Serializer[None]):
    """Describes a report for the schema. `ingest.violations` checks it, as it does for every other source."""

    contract_id = serializers.CharField(help_text="The contract need not be registered.")
    worker_id = serializers.CharField()
    violation_type = serializers.ChoiceField(VIOLATION_TYPES)
    upstream_trace_id = serializers.CharField(
        required=False, help_text="The trace that dispatched the worker. Required without a trace_id."
    )
    remedy_path = serializers.CharField(required=False, help_text="What the proxy did about it.")
    latency_overhead_ms = serializers.FloatField(required=False, min_value=0)
    event_id = serializers.CharField(required=False, help_text="Without one, identical reports are one.")
    timestamp = serializers.DateTimeField(required=False)
    trace_id = serializers.CharField(required=False)
    span_id = serializers.CharField(required=False)
    field = serializers.CharField(required=False)
    message = serializers.CharField(required=False)
    contract_version = serializers.CharField(required=False)
    schema_version = serializers.CharField(required=False)
    business_policy_version = serializers.CharField(required=False)
    model_version = serializers.CharField(required=False)


class ViolationFaultSerializer(serializers.Serializer[None]):
    index = serializers.IntegerField()
    field = serializers.CharField(allow_null=True)
    message = serializers.CharField()


class ViolationReceiptSerializer(serializers.Serializer[None]):
    accepted = serializers.IntegerField()
    event_ids = serializers.ListField(child=serializers.CharField())
    rejected = ViolationFaultSerializer(many=True)


class ReportViolationsView(ProjectAPIView):
    write_scope = Scope.INGEST

    @operation("Report violations", body=ViolationReportSerializer, answer=ViolationReceiptSerializer)
    def post(self, request: Request) -> Response:
        """Takes one violation or a list. Good ones are stored beside bad ones; with none good, the answer is 400."""
        sender = Sender.of_request(self.key, request.headers, Source.VIOLATIONS_API)
        try:
            receipt = report_violations(sender, request.data)
        except TooLargeError as error:
            turn_away(sender, str(error))
            raise TooLarge(str(error)) from None
        except (exceptions.ParseError, exceptions.UnsupportedMediaType, TooLarge) as error:
            turn_away(sender, str(error))
            raise
        except Overloaded as error:
            raise exceptions.Throttled(1, str(error)) from None
        body = {"accepted": len(receipt.event_ids), "event_ids": receipt.event_ids, "rejected": receipt.faults}
        if receipt.faults and not receipt.event_ids:
            return Response({"detail": f"{receipt.faults[0].message}.", "errors": receipt.faults, **body}, status=400)
        return Response(body)


class MaskingSerializer(serializers.Serializer[Masking]):
    credentials = serializers.BooleanField(required=False)
    ready_patterns = serializers.ListField(child=serializers.ChoiceField(list(READY)), required=False)
    patterns = serializers.ListField(
        child=serializers.RegexField(r"\A.*\Z", error_messages={"invalid": "Write a line break as \\n."}),
        required=False,
        help_text="Regular expressions, in RE2's syntax.",
    )
    drop_content = serializers.BooleanField(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        # Refuse unknown names, or a typo would leave the sender believing that its data is masked.
        if unknown := self.initial_data.keys() - self.fields.keys():
            raise exceptions.ValidationError(dict.fromkeys(sorted(unknown), "There is no such rule."))
        return attrs


class MaskingView(ProjectAPIView):
    read_scope = Scope.ADMIN

    @operation("Read the masking rules", answer=MaskingSerializer)
    def get(self, request: Request) -> Response:
        return Response(MaskingSerializer(masking.rules_of(self.project.id)).data)

    @operation("Change the masking rules", body=MaskingSerializer, answer=MaskingSerializer)
    def patch(self, request: Request) -> Response:
        """Rules that are left out stay as they are. Records that are already stored do not change."""
        rules = masking.rules_of(self.project.id)
        wanted = model_to_dict(rules) | validated(MaskingSerializer(data=request.data))
        form = MaskingForm(wanted | {"patterns": "\n".join(wanted["patterns"])}, instance=rules)
        if not form.is_valid():
            raise exceptions.ValidationError({name: list(map(str, errors)) for name, errors in form.errors.items()})
        masking.save(request, rules)
        return Response(MaskingSerializer(rules).data)
