"""A project's contracts, and which version is in effect when."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from attribution.analysis.contracts.checker import Checker
from attribution.analysis.contracts.contract import Contract
from attribution.analysis.text.words import name_key
from ingest.times import EPOCH


@dataclass(frozen=True, slots=True)
class Edition:
    """A version, and when it takes and loses effect."""

    contract: Contract
    effective_at: datetime
    retired_at: datetime | None = None

    def is_retired(self, time_ns: int) -> bool:
        return self.retired_at is not None and self.retired_at.timestamp() <= time_ns / 1e9


class ContractBook:
    def __init__(self, editions: Iterable[Edition] = ()) -> None:
        self.trial: Contract | None = None  # Judges every turn of its worker, whatever version the turn names.
        self._editions: dict[str, list[Edition]] = {}  # Highest version first.
        self._ids_by_worker: dict[str, dict[str, None]] = {}
        self._checkers: dict[tuple[str, int], Checker] = {}
        for edition in sorted(editions, key=lambda edition: (edition.contract.id, -edition.contract.version)):
            self._editions.setdefault(edition.contract.id, []).append(edition)
            self._ids_by_worker.setdefault(name_key(edition.contract.worker), {})[edition.contract.id] = None

    def __len__(self) -> int:
        return len(self._editions)

    def __iter__(self) -> Iterator[str]:
        return iter(self._editions)

    @classmethod
    def of(cls, contracts: Iterable[Contract]) -> "ContractBook":
        """With no registration to date it, a version has always been in effect unless it says otherwise."""
        return cls(Edition(contract, contract.effective_from or EPOCH) for contract in contracts)

    def trying(self, contract: Contract) -> "ContractBook":
        """A copy of the book with this contract in place of all versions of its id."""
        others = (edition for key, editions in self._editions.items() if key != contract.id for edition in editions)
        book = ContractBook([*others, Edition(contract, EPOCH)])
        book.trial = contract
        return book

    def checker(self, contract: Contract) -> Checker:
        key = contract.id, contract.version
        if key not in self._checkers:
            self._checkers[key] = Checker(contract)
        return self._checkers[key]

    def versions(self, contract_id: str) -> list[Contract]:
        """Highest first."""
        return [edition.contract for edition in self._editions.get(contract_id, ())]

    def version(self, contract_id: str, version: int) -> Contract | None:
        return next((contract for contract in self.versions(contract_id) if contract.version == version), None)

    def in_effect(self, contract_id: str, time_ns: int) -> Contract | None:
        """The highest version that had taken effect by then, unless it had been retired."""
        edition = self._latest(contract_id, time_ns)
        return edition.contract if edition and not edition.is_retired(time_ns) else None

    def was_retired(self, contract_id: str, time_ns: int) -> bool:
        """Also true of a contract that was retired before it took effect."""
        edition = self._latest(contract_id, time_ns) or next(iter(self._editions.get(contract_id, ())), None)
        return edition is not None and edition.is_retired(time_ns)

    def retired(self) -> dict[str, Edition]:
        """The last version of each contract that has had no new one since it was retired."""
        return {key: editions[0] for key, editions in self._editions.items() if editions[0].retired_at}

    def current(self, time_ns: int) -> dict[str, Contract]:
        """Every contract that is not retired, by id: the version in effect or, where none is yet, the next."""
        return {
            key: self.in_effect(key, time_ns) or in_use[-1]
            for key, editions in self._editions.items()
            if (in_use := [edition.contract for edition in editions if not edition.retired_at])
        }

    def as_of(self, contract_id: str, time_ns: int) -> Edition:
        """The last version to have taken effect by then, retired or not, or else the first."""
        return self._latest(contract_id, time_ns) or self._editions[contract_id][-1]

    def ids_for(self, worker: str) -> Iterable[str]:
        """The contracts of which any version names the worker."""
        return self._ids_by_worker.get(name_key(worker), ())

    def for_worker(self, worker: str, time_ns: int) -> list[Contract]:
        found = (self.in_effect(contract_id, time_ns) for contract_id in self.ids_for(worker))
        return [contract for contract in found if contract and binds(contract, worker)]

    def covers(self, worker: str) -> bool:
        return any(not self._editions[key][0].retired_at for key in self.ids_for(worker))

    def _latest(self, contract_id: str, time_ns: int) -> Edition | None:
        editions = self._editions.get(contract_id, ())
        return next((edition for edition in editions if edition.effective_at.timestamp() <= time_ns / 1e9), None)


def binds(contract: Contract, worker: str) -> bool:
    return name_key(contract.worker) == name_key(worker)
