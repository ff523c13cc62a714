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
from attribution.sources.api import ReportViolationsView

COLUMNS = {"contract_id": "contract_id", "worker_id": "worker", "violation_type": "violation_type"}


class ViolationQuery(PeriodQuery):
    trace_id = TraceIdField(required=False, help_text="Any trace of a run: gives all of its violations, in order.")
    contract_id = serializers.CharField(required=False)
    worker_id = serializers.CharField(required=False)
    violation_type = serializers.ChoiceField([kind.value for kind in ViolationType], required=False)


class ViolationsView(ReportViolationsView):
    @operation("Find violations", query=ViolationQuery, page_of=ViolationDocument)
    def get(self, request: Request) -> Response:
        """Newest first. There is one for each turn, contract and type, however many fields failed."""
        query = ViolationQuery(data=request.query_params)
        during = query.during
        wanted = {name: value for name, value in query.validated_data.items() if name in COLUMNS}
        if trace_id := query.validated_data.get("trace_id"):
            analysis = load_analysis(self.project, trace_id)
            documents = [violation_document(violation) for violation in analysis.violations] if analysis else []
            return paginate(request, [document for document in documents if wanted.items() <= document.items()])
        equal = {COLUMNS[name]: value for name, value in wanted.items()}
        rows = partial(list_violations, self.project.id, during, equal)
        return paginate(request, rows, pinned={"until": during.end.isoformat()})
