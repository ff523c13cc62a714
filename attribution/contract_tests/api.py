from datetime import datetime
from typing import Any

import msgspec
from django.conf import settings
from django.shortcuts import get_object_or_404
from django.utils import timezone
from rest_framework import exceptions, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.contracts.book import binds
from attribution.api.base import ProjectAPIView
from attribution.api.errors import Conflict, validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.contract_tests.case_from_turn import UntestableError
from attribution.contract_tests.cases import cases_for
from attribution.contract_tests.drafts import draft_for
from attribution.contract_tests.reports import store_report
from attribution.contract_tests.standings import Standing, standings
from attribution.contract_tests.suites.cases import Case, Replay
from attribution.contract_tests.suites.expectations import MAX_EXPECTED_CHARS
from attribution.contract_tests.suites.results import Report, Status
from attribution.contracts.api import WorkerQuery
from attribution.projects import audit
from attribution.projects.models import Scope
from attribution.runs.api.inputs import TraceIdField


class Receipt(msgspec.Struct):
    url: str


class StandingDocument(msgspec.Struct):
    worker: str
    contract_id: str
    contract_version: int
    suites: dict[str, Status]
    coverage: float | None
    uncovered_clauses: list[str]
    invariants: int
    snapshot_change_rate: float | None
    tested_at: datetime | None


def _standing_document(standing: Standing) -> Any:
    contract = standing.contract
    document = StandingDocument(
        contract.worker,
        contract.id,
        contract.version,
        {suite.value: found for suite, found in standing.statuses.items()},
        standing.coverage,
        standing.uncovered,
        len(contract.invariants),
        standing.snapshot_change_rate,
        standing.current[0].received_at if standing.current else None,
    )
    return msgspec.to_builtins(document)


class StandingsView(ProjectAPIView):
    @operation("List how well each contract is tested", query=WorkerQuery, page_of=StandingDocument)
    def get(self, request: Request) -> Response:
        worker = request.query_params.get("worker")
        found = [one for one in standings(self.project) if not worker or binds(one.contract, worker)]
        return paginate(request, found, _standing_document)


class ReportsView(ProjectAPIView):
    write_scope = Scope.INGEST

    @operation(
        "Send the results of contract tests",
        body=Report,
        answer=Receipt,
        statuses={201: "Stored", 200: "It was stored before"},
    )
    def post(self, request: Request) -> Response:
        try:
            report = msgspec.convert(request.data, Report)
        except msgspec.ValidationError as error:
            raise exceptions.ValidationError(str(error)) from None
        stored, is_new = store_report(self.project, report, timezone.now())
        receipt = Receipt(f"{settings.PUBLIC_URL}{stored.get_absolute_url()}")
        return Response(msgspec.to_builtins(receipt), status.HTTP_201_CREATED if is_new else status.HTTP_200_OK)


class CasesView(ProjectAPIView):
    @operation("List the test cases saved from incidents", query=WorkerQuery, page_of=Replay)
    def get(self, request: Request) -> Response:
        worker = request.query_params.get("worker")
        found = cases_for(self.project, worker) if worker else self.project.test_cases.all()
        return paginate(request, found, lambda saved: msgspec.to_builtins(saved.replay))


class CaseRequest(serializers.Serializer[None]):
    run_id = TraceIdField(default="", help_text="One of the incident's runs. Default: the most typical.")
    span_id = serializers.CharField(default="", help_text="With no root, the turn to test. Default: the best lead.")
    expected = serializers.CharField(
        required=False, allow_blank=True, max_length=MAX_EXPECTED_CHARS, help_text="In place of the one proposed."
    )
    dry_run = serializers.BooleanField(default=False, help_text="Try it, and save nothing.")
    despite_good_run = serializers.BooleanField(default=False, help_text="Save it though a good run fails it.")


class TrialDocument(msgspec.Struct):
    run_id: str
    status: Status
    message: str


class TriedCase(msgspec.Struct):
    id: int | None
    name: str
    worker: str
    case: Case
    bad_run: TrialDocument
    good_run: TrialDocument | None
    objection: str
    weak: bool


class IncidentCaseView(ProjectAPIView):
    @operation("Save an incident's failing turn as a test case", body=CaseRequest, answer=TriedCase)
    def post(self, request: Request, incident_id: int) -> Response:
        """Answers 409 unless the bad run fails the case and a good run does not. Sent again, it edits the case."""
        incident = get_object_or_404(self.project.incidents, pk=incident_id)
        given = validated(CaseRequest(data=request.data))
        try:
            draft = draft_for(incident, given["run_id"], given["span_id"].lower())
            if "expected" in given:
                draft = draft.edited(expected=given["expected"])
            row = draft.row if given["dry_run"] else draft.save(given["despite_good_run"])
        except UntestableError as refusal:
            raise Conflict(str(refusal)) from None
        audit.record(request, "tried test case" if given["dry_run"] else "saved test case", row)
        bad, good = TrialDocument(row.run_id, draft.on_bad.status, draft.on_bad.message), None
        if draft.good and draft.on_good:
            good = TrialDocument(draft.good.analysis.run.run_id, draft.on_good.status, draft.on_good.message)
        tried = TriedCase(row.pk, row.name, row.worker, draft.tested, bad, good, draft.objection(), draft.is_weak)
        return Response(msgspec.to_builtins(tried))
