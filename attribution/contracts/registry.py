"""Registers contracts. A version's content never changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import msgspec
from django.db import transaction
from django.utils import timezone

from attribution.analysis.contracts.book import ContractBook
from attribution.analysis.contracts.changes import Change, changes
from attribution.analysis.contracts.contract import Contract
from attribution.contracts.backfills import queue_backfill
from attribution.contracts.books import contract_book
from attribution.contracts.models import ContractVersion
from attribution.projects.models import Project
from ingest.times import EPOCH


class Result(StrEnum):
    CREATED = "created"
    BACKFILLED = "backfilled"  # Already registered, and now applied to stored turns too.
    UNCHANGED = "unchanged"
    RETIRED = "retired"  # It was registered already, and only a new version brings it back.

    @property
    def changed(self) -> bool:
        return self in (Result.CREATED, Result.BACKFILLED)


@dataclass(frozen=True, slots=True)
class Registration:
    row: ContractVersion
    result: Result


class VersionConflictError(Exception):
    pass


def register(
    project: Project, contracts: Sequence[Contract], by: str = "", backfill: bool = False
) -> list[Registration]:
    """Registers all or, on a conflict, none. Stored turns that they judge are queued before this returns."""
    with transaction.atomic():
        registrations = [_register(project, contract, by, backfill) for contract in contracts]
    if due := [registration.row for registration in registrations if registration.row.backfill_due]:
        queue_backfill(project.id, due)
    return registrations


def rehearse(project: Project, contracts: Sequence[Contract], backfill: bool) -> list[Registration]:
    """What `register` would do."""
    with transaction.atomic():
        registrations = [_register(project, contract, "", backfill) for contract in contracts]
        transaction.set_rollback(True)
    return registrations


def changes_from_previous(project_id: int, contract: Contract) -> list[Change]:
    return changes_in(contract_book(project_id), contract)


def changes_in(book: ContractBook, contract: Contract) -> list[Change]:
    """How it differs from the nearest lower version, if there is one."""
    lower = (old for old in book.versions(contract.id) if old.version < contract.version)
    return changes(previous, contract) if (previous := next(lower, None)) else []


def conflict_with_registered(project_id: int, contract: Contract) -> str:
    """Describes the conflict, or returns "" if the version is unused or has the same content."""
    versions = contract_book(project_id).versions(contract.id)
    registered = next((old for old in versions if old.version == contract.version), contract)
    return _conflict(registered, contract, versions[0].version) if registered != contract else ""


def _register(project: Project, contract: Contract, by: str, backfill: bool) -> Registration:
    now = timezone.now()
    effective_at = contract.effective_from or (EPOCH if backfill else now)
    row, created = ContractVersion.objects.get_or_create(
        project=project,
        contract_id=contract.id,
        version=contract.version,
        defaults={
            "content": msgspec.json.encode(contract).decode(),
            "effective_at": effective_at,
            "registered_at": now,
            "registered_by": by[:200],
            "backfill_due": True,
        },
    )
    highest = project.contract_versions.filter(contract_id=contract.id).latest("version")
    if created and highest.retired_at:
        raise VersionConflictError(f"{highest} is retired. To bring it back, register version {highest.version + 1}.")
    if created:
        return Registration(row, Result.CREATED)
    if row.contract != contract:
        raise VersionConflictError(_conflict(row.contract, contract, highest.version))
    if row.retired_at:
        return Registration(row, Result.RETIRED)
    if not backfill or row.effective_at <= effective_at:
        return Registration(row, Result.UNCHANGED)
    row.effective_at, row.backfill_due = effective_at, True
    row.save()
    return Registration(row, Result.BACKFILLED)


def _conflict(registered: Contract, contract: Contract, highest: int) -> str:
    fields = [name for name in contract.__struct_fields__ if getattr(registered, name) != getattr(contract, name)]
    return (
        f"{contract} is already registered with a different {', '.join(fields)}. "
        f"Versions never change: register this as version {highest + 1}."
    )
