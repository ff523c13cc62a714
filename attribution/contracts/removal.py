"""Takes a contract out of use. Retiring keeps what it found, and deleting withdraws that too."""

from contextlib import suppress

from django.db import transaction
from django.utils import timezone

from attribution import extensions
from attribution.contracts import queries
from attribution.contracts.books import contract_book
from attribution.contracts.models import Withdrawal
from attribution.projects.models import Project
from ingest.store.errors import StorageUnavailable
from ingest.times import EPOCH


def retire(project: Project, contract_id: str) -> None:
    """It judges no turn that starts from now on, until a new version is registered."""
    now = timezone.now()
    project.contract_versions.filter(contract_id=contract_id, retired_at=None).update(retired_at=now, changed_at=now)


def delete(project: Project, contract_id: str) -> None:
    """Removes every version, and has the turns that they may have judged digested again."""
    workers = [contract.worker for contract in contract_book(project.id).versions(contract_id)]
    with transaction.atomic():
        project.contract_versions.filter(contract_id=contract_id).delete()
        extensions.extension(extensions.CONTRACT_DELETED)(project, contract_id)
        withdrawal = Withdrawal.objects.create(project=project, contract_id=contract_id, workers=workers)
    with suppress(StorageUnavailable):
        _queue(withdrawal)


def queue_interrupted_withdrawals() -> None:
    for withdrawal in Withdrawal.objects.all():
        _queue(withdrawal)


def _queue(withdrawal: Withdrawal) -> None:
    project_id, job = withdrawal.project_id, f"deleted-contract-{withdrawal.contract_id}"
    queries.queue_waiting_traces(project_id, job)
    queries.queue_traces_naming(project_id, job, {withdrawal.contract_id}, EPOCH)
    queries.queue_judged_traces(project_id, job, [(worker, EPOCH) for worker in withdrawal.workers])
    withdrawal.delete()
