from dataclasses import replace
from functools import partial

from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.api.base import ProjectAPIView
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.health.board import Counts
from attribution.health.contract_health import ContractHealth
from attribution.health.documents import HealthDocument, health_document
from attribution.runs.api.inputs import PeriodQuery
from attribution.runs.queries.row_filter import MAX_VALUE_LENGTH


class HealthQuery(PeriodQuery):
    env = serializers.CharField(default="", max_length=MAX_VALUE_LENGTH, help_text="The environment.")
    workflow = serializers.CharField(default="", max_length=MAX_VALUE_LENGTH, help_text="Count only its turns.")

    def counts(self, project_id: int, contract_id: str = "") -> Counts:
        during = self.during
        if during.start >= during.end:
            raise exceptions.ValidationError({"since": "It must lie before `until`, which is now by default."})
        read = partial(Counts.about, contract_id) if contract_id else Counts.read
        counts = read(project_id, during, self.validated_data["env"])
        return counts.within(workflow) if (workflow := self.validated_data["workflow"]) else counts.without("part")


class BoardQuery(HealthQuery):
    owner = serializers.CharField(required=False)
    worker = serializers.CharField(required=False)


class BoardView(ProjectAPIView):
    @operation("Read the health board", query=BoardQuery, page_of=HealthDocument)
    def get(self, request: Request) -> Response:
        """One result for each contract and environment, worst first."""
        query = BoardQuery(data=request.query_params)
        rows = query.counts(self.project.id).health()
        owner = query.validated_data.get("owner")
        if worker := query.validated_data.get("worker"):
            rows = [row for row in rows if row.is_about(worker)]
        if not query.validated_data.keys() & {"since", "until"}:
            # With no period it covers all time, so a retired contract would never leave it.
            rows = [row for row in rows if not row.retired]
        return paginate(request, [row for row in rows if owner in (None, row.owner)], health_document)


class ContractHealthView(ProjectAPIView):
    @operation("Read a contract's health", query=HealthQuery, answer=HealthDocument)
    def get(self, request: Request, contract_id: str) -> Response:
        """`turns` are those that could be judged. Without `env`, all environments are summed."""
        query = HealthQuery(data=request.query_params)
        rows: list[ContractHealth] = query.counts(self.project.id, contract_id).without("environment").health()
        if not (row := next((row for row in rows if row.contract_id == contract_id), None)):
            raise exceptions.NotFound("No such contract is registered, or was reported in this period.")
        return Response(health_document(replace(row, environment=query.validated_data["env"] or None)))
