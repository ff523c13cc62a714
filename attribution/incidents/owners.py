"""A worker's owner and runbook."""

import time
from dataclasses import dataclass

from attribution.contracts.books import contract_book
from attribution.incidents.models import Incident, WorkerProfile, of_worker


@dataclass(frozen=True, slots=True)
class Ownership:
    owner: str
    runbook: str


def ownership(project_id: int, worker: str, contract_id: str = "") -> Ownership:
    """From the broken contract if it is the worker's own, then the worker's profile, then its other contracts.

    A failed precondition breaks the consumer's contract, but the producer's owner should be paged.
    """
    contracts = contract_book(project_id).for_worker(worker, time.time_ns())
    profiles = of_worker(WorkerProfile.objects.filter(project_id=project_id), worker)
    said = [
        *((contract.owner, contract.runbook) for contract in contracts if contract.id == contract_id),
        *profiles.order_by("-pk").values_list("owner", "runbook"),
        *((contract.owner, contract.runbook) for contract in contracts),
    ]
    return Ownership(next((owner for owner, _ in said if owner), ""), next((url for _, url in said if url), ""))


def refresh_owner(incident: Incident) -> None:
    found = ownership(incident.project_id, incident.worker, incident.contract)
    incident.owner, incident.runbook = found.owner, found.runbook


def set_profile(project_id: int, worker: str, owner: str, runbook: str) -> None:
    of_worker(WorkerProfile.objects.filter(project_id=project_id), worker).exclude(worker=worker).delete()
    WorkerProfile.objects.update_or_create(
        project_id=project_id, worker=worker, defaults={"owner": owner, "runbook": runbook}
    )
    incidents = Incident.objects.filter(project_id=project_id).of_workers(worker)
    for contract_id in set(incidents.values_list("contract", flat=True)):
        found = ownership(project_id, worker, contract_id)
        incidents.filter(contract=contract_id).update(owner=found.owner, runbook=found.runbook)
