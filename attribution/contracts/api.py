from collections.abc import Mapping
from datetime import datetime
from typing import IO, Any, TypedDict

from django.db import transaction
from rest_framework import exceptions, parsers, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.analysis.contracts.book import ContractBook, binds
from attribution.analysis.contracts.changes import Change
from attribution.analysis.contracts.contract import Contract
from attribution.analysis.contracts.problems import ContractError
from attribution.analysis.contracts.reading import read_contracts
from attribution.analysis.contracts.source import MAX_BYTES
from attribution.api.base import ProjectAPIView
from attribution.api.errors import FAULTS_IN_DETAIL, Conflict, validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.contracts import backfills, drafts, registry, removal
from attribution.contracts.backtests import Backtest, backtest
from attribution.contracts.books import book_of, current_contracts, current_or_last
from attribution.contracts.models import ContractVersion
from attribution.contracts.samples import sample_turns
from attribution.projects import audit
from attribution.projects.models import Project

ContractDocument = dict[str, Any]
CONTRACT_BODY = {"application/json": dict, "application/yaml": dict}


class VersionDocument(TypedDict):
    id: str
    version: int
    worker: str
    effective_at: datetime
    registered_at: datetime
    registered_by: str
    retired_at: datetime | None
    backfill: backfills.Progress | None
    changes: list[Change]
    contract: ContractDocument


class RegistrationDocument(VersionDocument):
    result: str


class RegistrationsDocument(TypedDict):
    results: list[RegistrationDocument]


class HistoryDocument(TypedDict):
    id: str
    contract: ContractDocument
    versions: list[VersionDocument]


class DraftDocument(TypedDict):
    contract: ContractDocument
    yaml: str
    backtest: Backtest


class WorkerQuery(serializers.Serializer[None]):
    worker = serializers.CharField(default="", help_text="As in a contract, case and separators are ignored.")


class ApplyQuery(serializers.Serializer[None]):
    backfill = serializers.BooleanField(default=False, help_text="Judge the turns already stored too.")
    dry_run = serializers.BooleanField(default=False, help_text="Say what would happen, and register nothing.")


class SampleQuery(serializers.Serializer[None]):
    env = serializers.CharField(default="", allow_blank=True, source="environment", help_text="The environment.")


class DraftQuery(SampleQuery):
    worker = serializers.CharField(trim_whitespace=False)


class ContractParser(parsers.BaseParser):
    """Reads contracts from the body's own text, so that each problem can name its line."""

    media_type = "application/yaml"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        return read_contracts(stream.read(MAX_BYTES + 1))


class TakesContracts(ProjectAPIView):
    parser_classes = [ContractParser]  # type: ignore[list-item]

    @property
    def contracts(self) -> list[Contract]:
        # DRF does not parse an empty body.
        return self.request.data if isinstance(self.request.data, list) else read_contracts("")

    def handle_exception(self, exc: Exception) -> Response:
        if not isinstance(exc, ContractError):
            return super().handle_exception(exc)
        errors = [{"field": one.field or None, "line": one.line, "message": one.message} for one in exc.problems]
        return Response({"detail": " ".join(map(str, exc.problems[:FAULTS_IN_DETAIL])), "errors": errors}, status=400)


class ContractsView(TakesContracts):
    @operation("List contracts", query=WorkerQuery, page_of=ContractDocument, operation_id="contracts_list")
    def get(self, request: Request) -> Response:
        """The version of each that is in effect."""
        worker = request.query_params.get("worker")
        found = [one for one in current_contracts(self.project.id).values() if not worker or binds(one, worker)]
        return paginate(request, found, Contract.document)

    @operation(
        "Register contracts", query=ApplyQuery, body=CONTRACT_BODY, answer=RegistrationsDocument, statuses=[200, 201]
    )
    def post(self, request: Request) -> Response:
        """Takes one contract or several, as JSON or YAML, and registers all or none.

        The same content again changes nothing. Other content under a registered version gets 409.
        """
        query = validated(ApplyQuery(data=request.query_params))
        try:
            if query["dry_run"]:
                done = registry.rehearse(self.project, self.contracts, query["backfill"])
            else:
                done = registry.register(self.project, self.contracts, f"key {self.key}", query["backfill"])
        except registry.VersionConflictError as error:
            raise Conflict(str(error)) from None
        changed = [one for one in done if one.result.changed and not query["dry_run"]]
        with transaction.atomic():
            for one in changed:
                audit.record(request, f"{one.result} contract", one.row, backfill=query["backfill"])
        documents = _version_documents(self.project, [one.row for one in done])
        results = [{"result": one.result, **document} for one, document in zip(done, documents, strict=True)]
        return Response({"results": results}, status=201 if changed else 200)


class ContractView(ProjectAPIView):
    @operation("Get a contract and its versions", answer=HistoryDocument)
    def get(self, request: Request, contract_id: str) -> Response:
        """`contract` is the version in effect or, once retired, the last. Each version has its changes and backfill."""
        return Response(_history(self.project, contract_id))

    @operation("Delete a contract")
    def delete(self, request: Request, contract_id: str) -> Response:
        """Removes every version, and withdraws the violations that they found. Reported ones stay."""
        _registered(self.project, contract_id)
        removal.delete(self.project, contract_id)
        audit.record(request, "deleted contract", contract_id)
        return Response(status=204)


class RetirementView(ProjectAPIView):
    @operation("Retire a contract", answer=HistoryDocument)
    def post(self, request: Request, contract_id: str) -> Response:
        """It judges no turn from now on, and what it found stays. A new version brings it back."""
        _registered(self.project, contract_id)
        removal.retire(self.project, contract_id)
        audit.record(request, "retired contract", contract_id)
        return Response(_history(self.project, contract_id))


class DraftView(ProjectAPIView):
    @operation("Draft a contract", query=DraftQuery, answer=DraftDocument)
    def get(self, request: Request) -> Response:
        """Proposes a contract from a worker's latest turns. Nothing is registered."""
        try:
            draft = drafts.draft(self.project.id, **validated(DraftQuery(data=request.query_params)))
        except drafts.NoTurnsError as error:
            raise exceptions.NotFound(str(error)) from None
        return Response(DraftDocument(contract=draft.contract.document(), yaml=draft.yaml, backtest=draft.backtest))


class BacktestView(TakesContracts):
    @operation("Back-test a contract", query=SampleQuery, body=CONTRACT_BODY, answer=Backtest)
    def post(self, request: Request) -> Response:
        """Tries one contract on its worker's latest turns. Nothing is registered."""
        return Response(backtest_one(self.project, self.contracts, **validated(SampleQuery(data=request.query_params))))


def backtest_one(project: Project, contracts: list[Contract], environment: str) -> Backtest:
    contract, *others = contracts
    if others:
        raise exceptions.ParseError("Send one contract at a time.")
    return backtest(contract, sample_turns(project.id, contract.worker, environment))


def _registered(project: Project, contract_id: str) -> Contract:
    if contract := current_or_last(project.id, contract_id):
        return contract
    raise exceptions.NotFound("No contract with this id is registered.")


def _history(project: Project, contract_id: str) -> HistoryDocument:
    versions = _version_documents(project, list(project.contract_versions.filter(contract_id=contract_id)))
    return {"id": contract_id, "contract": _registered(project, contract_id).document(), "versions": versions}


def _version_documents(project: Project, rows: list[ContractVersion]) -> list[VersionDocument]:
    book = book_of(project.id, (row.contract_id for row in rows))
    return [_version_document(row, book, left) for row, left in zip(rows, backfills.progress_of(rows), strict=True)]


def _version_document(row: ContractVersion, book: ContractBook, progress: backfills.Progress | None) -> VersionDocument:
    contract = row.contract
    return {
        "id": contract.id,
        "version": contract.version,
        "worker": contract.worker,
        "effective_at": row.effective_at,
        "registered_at": row.registered_at,
        "registered_by": row.registered_by,
        "retired_at": row.retired_at,
        "backfill": progress,
        "changes": registry.changes_in(book, contract),
        "contract": contract.document(),
    }
