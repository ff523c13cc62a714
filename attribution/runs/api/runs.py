from dataclasses import asdict
from functools import partial

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.documents import ChainDocument, RunDocument, chain_document, run_document
from attribution.api.base import ProjectAPIView
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.runs.api.inputs import RunQuery, analysis_or_404
from attribution.runs.queries.lists import NEWEST_FIRST, SORTS, RunSummary, list_runs


class SortedRunQuery(RunQuery):
    sort = serializers.ChoiceField(list(SORTS), default=NEWEST_FIRST, help_text="A minus puts the highest first.")


class RunListView(ProjectAPIView):
    @operation("Find runs", query=SortedRunQuery, page_of=RunSummary, operation_id="runs_list")
    def get(self, request: Request) -> Response:
        """Digested runs, newest first unless sorted."""
        query = SortedRunQuery(data=request.query_params)
        chosen = query.chosen(self.project)
        read = partial(list_runs, chosen, sort=query.validated_data["sort"])
        return paginate(request, read, asdict, pinned={"until": chosen.during.end.isoformat()})


class RunView(ProjectAPIView):
    @operation("A run and its turns", answer=RunDocument)
    def get(self, request: Request, trace_id: str) -> Response:
        """Any of the run's traces names it."""
        return Response(run_document(analysis_or_404(self.project, trace_id)))


class ChainView(ProjectAPIView):
    @operation("The chain from a run's result to its root", answer=ChainDocument)
    def get(self, request: Request, trace_id: str) -> Response:
        """Reflects all that was acknowledged, digested or not."""
        return Response(chain_document(analysis_or_404(self.project, trace_id)))
