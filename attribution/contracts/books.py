"""A project's contracts, read once for each change."""

import time
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from django.db.models import Count, Max

from attribution.analysis.contracts.book import ContractBook, Edition
from attribution.analysis.contracts.contract import Contract
from attribution.analysis.rules import Rules
from attribution.contracts.models import ContractVersion


def contract_book(project_id: int) -> ContractBook:
    """All versions of the project's contracts. Cached; one small query detects a change by any process."""
    state = ContractVersion.objects.filter(project_id=project_id).aggregate(Count("id"), Max("changed_at"))
    return _book(project_id, state["id__count"], state["changed_at__max"])


def book_of(project_id: int, contract_ids: Iterable[str]) -> ContractBook:
    """Only these contracts, so that registering one does not read all the others again."""
    return _read(ContractVersion.objects.filter(project_id=project_id, contract_id__in=set(contract_ids)))


def current_contracts(project_id: int) -> dict[str, Contract]:
    """The version of each contract that is in effect now, by id."""
    return contract_book(project_id).current(time.time_ns())


def current_or_last(project_id: int, contract_id: str) -> Contract | None:
    book = contract_book(project_id)
    return book.current(time.time_ns()).get(contract_id) or next(iter(book.versions(contract_id)), None)


@lru_cache(maxsize=64)
def _book(project_id: int, versions: int, changed_at: datetime | None) -> ContractBook:
    return _read(ContractVersion.objects.filter(project_id=project_id))


def _read(rows: Iterable[ContractVersion]) -> ContractBook:
    return ContractBook(Edition(row.contract, row.effective_at, row.retired_at) for row in rows)


def add_contracts(project_id: int, rules: Rules) -> None:
    rules.contracts = contract_book(project_id)
