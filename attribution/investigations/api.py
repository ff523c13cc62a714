from typing import Any, TypedDict

from rest_framework import exceptions, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.investigation.dialogue import ModelError
from attribution.analysis.investigation.prompt import KINDS
from attribution.analysis.investigation.quote_check import MAX_QUOTE_CHARS
from attribution.analysis.investigation.records import MAX_REASON_CHARS, OTHER_KIND, RefusedFindingError
from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.investigations.case_files import case_file_of, submit_finding
from attribution.investigations.endpoint import MAX_MODEL_CHARS
from attribution.investigations.models import Investigation, Trigger
from attribution.investigations.queueing import request_investigation
from attribution.runs.api.inputs import analysis_or_404


class CaseStep(TypedDict):
    number: int
    agent: str
    trace_id: str
    span_id: str
    shortened: bool


class CaseDocument(TypedDict):
    text: str
    steps: list[CaseStep]


class CaseQuery(serializers.Serializer[None]):
    step = serializers.IntegerField(required=False, min_value=1, help_text="Gives only this step as `text`, in full.")


class CaseFileView(ProjectAPIView):
    @operation("A run's case file", query=CaseQuery, answer=CaseDocument)
    def get(self, request: Request, trace_id: str) -> Response:
        """The run and its conversation so far as one text, with each thing once."""
        query = CaseQuery(data=request.query_params)
        query.is_valid(raise_exception=True)
        case = case_file_of(self.project, analysis_or_404(self.project, trace_id))
        if (wanted := query.validated_data.get("step", 0)) > len(case.steps):
            raise exceptions.ValidationError({"step": f"The case file has {len(case.steps)} steps."})
        shortened = set(case.shortened)
        steps = [
            CaseStep(
                number=at, agent=each.agent, trace_id=each.trace_id, span_id=each.span_id, shortened=at in shortened
            )
            for at, each in enumerate(case.steps, 1)
        ]
        return Response(CaseDocument(text=case.in_full(wanted) if wanted else case.text, steps=steps))


class FindingSerializer(serializers.Serializer[None]):
    span_id = serializers.CharField(
        max_length=64, help_text="A step of the run or of an earlier run of its conversation."
    )
    quote = serializers.CharField(max_length=MAX_QUOTE_CHARS, help_text="From what the step said, called or returned.")
    reason = serializers.CharField(max_length=MAX_REASON_CHARS, help_text="One sentence.")
    confidence = serializers.FloatField(help_text="From 0 to 1: how likely it is that this made the run go wrong.")
    author = serializers.CharField(max_length=MAX_MODEL_CHARS, help_text="The model or tool that found it.")
    kind = serializers.CharField(
        max_length=60,
        default="",
        allow_blank=True,
        allow_null=True,
        help_text=f"Groups findings into incidents. The investigator's own are {', '.join(KINDS)}.",
    )
    trace_id = serializers.CharField(read_only=True, help_text="The trace that holds the step.")

    def validate_confidence(self, confidence: float) -> float:
        if not 0 <= confidence <= 1:
            raise exceptions.ValidationError("Give a number from 0 to 1.")
        return confidence

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        kind = "_".join((given["kind"] or OTHER_KIND).lower().replace("-", " ").split()) or OTHER_KIND
        return given | {"kind": kind, "span_id": given["span_id"].lower()}


class FindingsView(ProjectAPIView):
    @operation("Submit a finding", body=FindingSerializer, answer=FindingSerializer, statuses=[201])
    def post(self, request: Request, trace_id: str) -> Response:
        """Refused unless the quote is in that step. An author's latest finding about a step counts."""
        given = validated(FindingSerializer(data=request.data))
        try:
            finding = submit_finding(self.project, analysis_or_404(self.project, trace_id), **given)
        except RefusedFindingError as error:
            raise exceptions.ValidationError({error.field: str(error)}) from None
        stored = {"quote": finding.quote, "reason": finding.reason, "trace_id": finding.place.trace_id}
        return Response(given | stored, status=status.HTTP_201_CREATED)


class InvestigationSerializer(serializers.ModelSerializer[Investigation]):
    trigger = serializers.SerializerMethodField(help_text="request, complaint, incident or sample.")

    class Meta:
        model = Investigation
        fields = (
            *("run_id", "trigger", "state", "problem", "model", "steps", "tokens"),
            *("findings", "likely_findings", "refused_findings", "requested_at", "ended_at"),
        )

    def get_trigger(self, investigation: Investigation) -> str:
        return Trigger(investigation.trigger).name.lower()


class InvestigationView(ProjectAPIView):
    @operation("A run's latest investigation", answer=InvestigationSerializer)
    def get(self, request: Request, trace_id: str) -> Response:
        """Its findings are suspects of the run's chain."""
        run = analysis_or_404(self.project, trace_id).run
        if not (latest := self.project.investigations.filter(run_id__in=run.trace_ids).first()):
            raise exceptions.NotFound("This run has not been investigated.")
        return Response(InvestigationSerializer(latest).data)

    @operation("Investigate a run", answer=InvestigationSerializer, statuses=[200, 202])
    def post(self, request: Request, trace_id: str) -> Response:
        """Answers 200 with the earlier investigation if the case has not changed since, and else 202."""
        run = analysis_or_404(self.project, trace_id).run
        try:
            investigation = request_investigation(self.project, run.run_id, Trigger.REQUEST)
        except ModelError as error:
            raise exceptions.ValidationError(str(error)) from None
        code = status.HTTP_202_ACCEPTED if investigation.is_open else status.HTTP_200_OK
        return Response(InvestigationSerializer(investigation).data, status=code)
