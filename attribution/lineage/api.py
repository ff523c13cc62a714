from dataclasses import asdict
from datetime import datetime
from typing import Any

import msgspec
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.drift.fields import WHOLE_ANSWER
from attribution.analysis.drift.measures import VIOLATION_RATE
from attribution.analysis.lineage.combinations import DIMENSIONS
from attribution.analysis.lineage.flows import Mismatch
from attribution.analysis.lineage.intervals import Estimate
from attribution.api.base import ProjectAPIView
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.lineage import versions
from attribution.lineage.comparison import compare
from attribution.lineage.documents import ExplanationDocument, explanation_document
from attribution.lineage.explanations import explain_change, explain_root
from attribution.lineage.queries.samples import EXPRESSIONS
from attribution.projects.models import Project
from attribution.runs.api.inputs import PeriodQuery, analysis_or_404
from attribution.runs.queries.row_filter import RowFilter
from attribution.web.timerange import TimeRange


class VersionDocument(msgspec.Struct):
    worker: str
    dimension: str
    version: str
    standing: str
    share: float
    turns: int
    violated: int
    first_at: datetime
    last_at: datetime
    can_retire: bool
    cut_at: datetime | None


class DifferenceDocument(msgspec.Struct):
    measure: str
    unit: str
    first: Estimate | None
    second: Estimate | None
    change: Estimate | None
    verdict: str
    note: str


class ComparisonDocument(msgspec.Struct):
    turns: list[int]
    differences: list[DifferenceDocument]


class ScopeQuery(PeriodQuery):
    since = serializers.DateTimeField(required=False, help_text="Default: 30 days ago.")
    env = serializers.CharField(default="", help_text="Default: all environments.")

    def scope(self, project: Project) -> RowFilter:
        during = self.during
        if "since" not in self.validated_data:
            during = TimeRange(
                max(during.end - TimeRange.last(versions.DEFAULT_RANGE).duration, during.start), during.end
            )
        return RowFilter(project.id, during, self.validated_data["env"])


class VersionsQuery(ScopeQuery):
    worker = serializers.CharField(required=False)


class CompareQuery(ScopeQuery):
    worker = serializers.CharField()
    dimension = serializers.ChoiceField(DIMENSIONS)
    a = serializers.CharField(help_text="The first version.")
    b = serializers.CharField(help_text="The second version.")


class ExplainQuery(PeriodQuery):
    worker = serializers.CharField()
    since = serializers.DateTimeField(help_text="About when the shift began.")
    env = serializers.CharField(default="", help_text="Default: turns that name no environment.")
    measure = serializers.CharField(default=VIOLATION_RATE, help_text="A built-in series, or an output field's path.")

    def validate_measure(self, measure: str) -> str:
        if measure.startswith("$") and measure.partition(".")[0] != WHOLE_ANSWER and measure not in EXPRESSIONS:
            raise serializers.ValidationError(f"Give an output field's path, or one of {', '.join(EXPRESSIONS)}.")
        return measure


def _attributes(source: object, shape: type[msgspec.Struct], **given: Any) -> dict[str, Any]:
    values = {name: given[name] if name in given else getattr(source, name) for name in shape.__struct_fields__}
    document: dict[str, Any] = msgspec.to_builtins(values)
    return document


class VersionsView(ProjectAPIView):
    @operation("Each worker's versions", query=VersionsQuery, page_of=VersionDocument)
    def get(self, request: Request) -> Response:
        """With their traffic, their standing, and whether they can be retired. Turns before `cut_at` are left out."""
        query = VersionsQuery(data=request.query_params)
        scope, worker = query.scope(self.project), query.validated_data.get("worker")
        timelines = versions.timelines(scope, [worker] if worker else None)
        lanes = [(name, lane, found.cut_at) for name, found in timelines.items() for lane in found.lanes]
        return paginate(request, lanes, lambda row: _attributes(row[1], VersionDocument, worker=row[0], cut_at=row[2]))


class MismatchesView(ProjectAPIView):
    @operation("Schema versions that a consumer does not accept", query=VersionsQuery, page_of=Mismatch)
    def get(self, request: Request) -> Response:
        """`worker` may be the producer or the consumer."""
        query = VersionsQuery(data=request.query_params)
        scope, worker = query.scope(self.project), query.validated_data.get("worker")
        return paginate(request, versions.mismatches(scope, worker), asdict)


class CompareView(ProjectAPIView):
    @operation("Compare two versions", query=CompareQuery, answer=ComparisonDocument)
    def get(self, request: Request) -> Response:
        """Each estimate has a 95% interval. `change` is the second less the first."""
        query = CompareQuery(data=request.query_params)
        scope, chosen = query.scope(self.project), query.validated_data
        if not (found := compare(scope, chosen["worker"], chosen["dimension"], chosen["a"], chosen["b"])):
            raise exceptions.NotFound("Both versions must have turns of this worker in the time range.")
        return Response(
            {"turns": found.turns, "differences": [_attributes(row, DifferenceDocument) for row in found.differences]}
        )


class ExplainView(ProjectAPIView):
    @operation("The change behind a shift", query=ExplainQuery, answer=ExplanationDocument)
    def get(self, request: Request) -> Response:
        query = ExplainQuery(data=request.query_params)
        during, chosen = query.during, query.validated_data
        found = explain_change(
            self.project.id, chosen["env"], chosen["worker"], during.start, chosen["measure"], during.end
        )
        return Response(explanation_document(found))


class RunChangeView(ProjectAPIView):
    @operation("The change behind a run's root", answer=ExplanationDocument)
    def get(self, request: Request, trace_id: str) -> Response:
        """`suspect_change` is null when the run is not attributed, or when no change explains it."""
        return Response(explanation_document(explain_root(self.project.id, analysis_or_404(self.project, trace_id))))
