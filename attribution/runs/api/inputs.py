"""Inputs that several endpoints share."""

from typing import Any

from django.utils import timezone
from rest_framework import exceptions, serializers

from attribution.analysis.findings import Analysis, Verdict, ViolationType
from attribution.projects.models import Project
from attribution.runs.loading import load_analysis
from attribution.runs.queries.dimensions import dimension_of
from attribution.runs.queries.row_filter import MAX_VALUE_LENGTH
from attribution.runs.queries.run_filter import TRAITS, RunFilter
from attribution.web.timerange import ALL_TIME, TimeRange
from ingest.ids import TRACE_ID_BYTES, typed_id


class TraceIdField(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        if not (trace_id := typed_id(super().to_internal_value(data), TRACE_ID_BYTES)):
            raise exceptions.ValidationError("A trace id is 32 hex digits, not all zero.")
        return trace_id


class PeriodQuery(serializers.Serializer[None]):
    since = serializers.DateTimeField(required=False, help_text="Default: from the beginning.")
    until = serializers.DateTimeField(required=False, help_text="Default: now.")

    @property
    def during(self) -> TimeRange:
        self.is_valid(raise_exception=True)
        ends = self.validated_data.get("since", ALL_TIME.start), self.validated_data.get("until", timezone.now())
        since, until = (min(max(end, ALL_TIME.start), ALL_TIME.end) for end in ends)
        return TimeRange(since, until)


def _text(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, max_length=MAX_VALUE_LENGTH, help_text=help_text)


class RunQuery(PeriodQuery):
    q = _text('Words, and "phrases", that one span or event of the run holds.')
    attribute = _text("key=value, or a key alone, on a span, an event or the resource, or in metadata or tags.")
    env = _text("The environment.")
    workflow = _text("The workflow's name.")
    worker = _text("An agent that took a turn.")
    root = _text("The agent that the run is attributed to.")  # type: ignore[assignment]
    conversation = _text("The conversation id.")
    user = _text("The user id.")
    contract = _text("A contract that applied to the run.")
    version = _text("Such as model_version=m2; of `worker`, when that is given.")
    flag = _text("A kind of flag, or `any`.")
    group = _text("dimension=value, as /explore groups runs. With no value, the runs that have none.")
    verdict = serializers.ChoiceField([verdict.value for verdict in Verdict], required=False)
    outcome = serializers.ChoiceField(["good", "bad"], required=False)
    violation = serializers.ChoiceField(["any", *(kind.value for kind in ViolationType)], required=False)
    has = serializers.ChoiceField(list(TRAITS), required=False)

    def validate_group(self, group: str) -> str:
        if not dimension_of(group.partition("=")[0]):
            raise exceptions.ValidationError("It must start with a dimension that /explore takes, as in user=42.")
        return group

    def chosen(self, project: Project) -> RunFilter:
        return RunFilter.from_query(project.id, self.during, self.validated_data)


def trace_id_in_path(text: str) -> str:
    if not (trace_id := typed_id(text, TRACE_ID_BYTES)):
        raise exceptions.NotFound("A trace id is 32 hex digits, not all zero.")
    return trace_id


def analysis_or_404(project: Project, trace_id: str) -> Analysis:
    if not (analysis := load_analysis(project, trace_id_in_path(trace_id))):
        raise exceptions.NotFound("No such trace has arrived in this project.")
    return analysis
