"""The tools' arguments. These serializers validate a call and give the schema that an assistant reads."""

from typing import Any

from rest_framework import exceptions, serializers

from attribution.analysis.contracts.source import MAX_BYTES
from attribution.analysis.investigation.case_file import CaseFile
from attribution.contracts.api import SampleQuery
from attribution.incidents.api import IncidentQuery
from attribution.investigations.api import FindingSerializer
from attribution.runs.api.inputs import RunQuery, TraceIdField


class Page(serializers.Serializer[None]):
    limit = serializers.IntegerField(min_value=1, max_value=50, default=10)
    offset = serializers.IntegerField(min_value=0, max_value=10**9, default=0, help_text="Results to skip.")


class IncidentSearch(IncidentQuery, Page):
    pass


class RunSearch(RunQuery, Page):
    pass


class OneIncident(Page):
    incident_id = serializers.IntegerField(min_value=1)


class OneRun(serializers.Serializer[None]):
    trace_id = TraceIdField(help_text="A run_id, or any other trace of the run.")


class LongText(OneRun):
    part = serializers.IntegerField(min_value=1, default=1, help_text="A long text ends by naming its next part.")


class StepChoice(serializers.Serializer[None]):
    step = serializers.IntegerField(min_value=1, required=False, help_text="Its number in the case file.")
    span_id = serializers.CharField(max_length=64, required=False, help_text="In place of `step`.")


class OneStep(LongText, StepChoice):
    pass


class NewFinding(OneRun, StepChoice, FindingSerializer):  # type: ignore[misc]
    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        return super().validate({"span_id": ""} | given)


class ContractTrial(SampleQuery):
    contract = serializers.CharField(max_length=MAX_BYTES, trim_whitespace=False, help_text="As YAML or JSON.")


def step_number(case: CaseFile, given: dict[str, Any]) -> int:
    number, span_id = given.get("step"), given.get("span_id", "").lower()
    if bool(number) == bool(span_id):
        raise exceptions.ValidationError("Give either `step` or `span_id`.")
    for at, place in enumerate(case.steps, 1):
        if at == number or place.span_id == span_id:
            return at
    raise exceptions.NotFound(f"That is none of the case file's {len(case.steps)} steps.")
