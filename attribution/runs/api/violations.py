from functools import partial

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.documents import ViolationDocument, violation_document
from attribution.analysis.findings import ViolationType
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.runs.api.inputs import PeriodQuery, TraceIdField
from attribution.runs.loading import load_analysis
from attribution.runs.queries.lists import list_violations
from attribution.runs.queries.row_filter import RowFilter
from attribution.sources.api import ReportViolationsView

# Maps each filter, named as its column in `violations`, to the field of a violation's document.
FIELDS = {"contract_id": "contract_id", "worker": "worker_id", "violation_type": "violation_type"}


class ViolationQuery(PeriodQuery):
    trace_id = TraceIdField(required=False, help_text="Any trace of a run: gives its violations, in order.")
    contract_id = serializers.CharField(required=False)
    env = serializers.CharField(default="", help_text="The environment.")
    worker = serializers.CharField(required=False)
    violation_type = serializers.ChoiceField([kind.value for kind in ViolationType], required=False)


class ViolationsView(ReportViolationsView):
    @operation("Find violations", query=ViolationQuery, page_of=ViolationDocument)
    def get(self, request: Request) -> Response:
        """Newest first. There is one for each turn, contract and type, however many fields failed."""
        query = ViolationQuery(data=request.query_params)
        scope = RowFilter.from_query(self.project.id, query.during, query.validated_data)
        equal = {name: value for name, value in query.validated_data.items() if name in FIELDS}
        if trace_id := query.validated_data.get("trace_id"):
            analysis, wanted = load_analysis(self.project, trace_id), {FIELDS[name]: equal[name] for name in equal}
            is_timed = "since" in query.validated_data or "until" in query.validated_data
            if not analysis or scope.env not in ("", analysis.run.environment):
                return paginate(request, [])
            documents = [
                violation_document(violation, analysis.run.run_id)
                for violation in analysis.violations
                if not is_timed or scope.during.start_ns <= violation.time_ns < scope.during.end_ns
            ]
            return paginate(request, [document for document in documents if wanted.items() <= document.items()])
        return paginate(request, partial(list_violations, scope, equal), pinned={"until": scope.during.end.isoformat()})
