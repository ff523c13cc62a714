"""What one proxy was told at start-up. Requests go only to the addresses named here."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from attribution.analysis.contracts.book import ContractBook
from attribution.analysis.contracts.checker import Checker
from attribution.analysis.contracts.contract import Contract, Discard, Fallback, Retry
from attribution.analysis.text.words import name_key

MEBIBYTE = 2**20
DEFAULT_TIMEOUT_SECONDS = 120


class SetupError(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Setup:
    book: ContractBook  # The versions of one contract.
    workers: dict[str, str]  # Addresses by name. The proxy stands in front of the first.
    spool: Path
    tools: dict[str, str] = field(default_factory=dict)
    hooks: dict[str, str] = field(default_factory=dict)
    backtrail_url: str = ""
    ingest_key: str = field(default="", repr=False)
    read_key: str = field(default="", repr=False)
    observe_only: bool = False
    timeout_seconds: float | None = None
    evidence_wait_seconds: float = 6
    max_body_bytes: int = 4 * MEBIBYTE
    max_spool_bytes: int = 256 * MEBIBYTE

    def __post_init__(self) -> None:
        for contract in () if self.observe_only else self._contracts():
            for remedy in contract.remedy:
                if isinstance(remedy, Fallback) and not self.worker_named(remedy.worker):
                    raise SetupError(f"{contract} falls back to {remedy.worker}. Add --worker {remedy.worker}=URL.")
                if isinstance(remedy, Discard) and (hook := remedy.compensation) and hook not in self.hooks:
                    raise SetupError(f"{contract} calls the hook {hook}. Add --hook {hook}=URL.")

    @property
    def worker(self) -> str:
        return next(iter(self.workers))

    def worker_named(self, name: str) -> str:
        """The worker's name as it was spelled at start-up, or "" if it is unknown."""
        return next((known for known in self.workers if name_key(known) == name_key(name)), "")

    def checker(self) -> Checker:
        """The checker for the contract's version that is in effect now."""
        [contract] = self.book.current(time.time_ns()).values()
        return self.book.checker(contract)

    def patience(self, contract: Contract) -> float:
        """In seconds. An answer that comes after the latency budget would be refused anyway."""
        budget = contract.limits.get("latency_ms", 0) / 1000
        return min(filter(None, (budget, self.timeout_seconds)), default=DEFAULT_TIMEOUT_SECONDS)

    def warnings(self) -> Iterator[str]:
        for contract in self._contracts():
            if not contract.idempotent and any(isinstance(remedy, Retry) for remedy in contract.remedy):
                yield f"{contract} does not say `idempotent: true`, so its retry is skipped."
            for rule in self.book.checker(contract).conduct.rules:
                if unserved := sorted({*rule.clause.tool, *rule.earlier_tools} - self.tools.keys()):
                    options = " ".join(f"--tool {tool}=URL" for tool in unserved)
                    yield f"{rule.clause.key} of {contract} is only checked afterwards. To enforce it, add {options}."
        if not self.ingest_key:
            yield f"BACKTRAIL_API_KEY is not set. Spans and violations stay in {self.spool} until it is."

    def _contracts(self) -> list[Contract]:
        """The version in effect, and those that take effect later."""
        current = self.checker().contract
        return [contract for contract in self.book.versions(current.id) if contract.version >= current.version]


def choose_contract(contracts: list[Contract], worker: str, wanted: str = "") -> ContractBook:
    """The versions of the one contract to enforce."""
    ids = [contract.id for contract in ContractBook.of(contracts).for_worker(worker, time.time_ns())]
    if not ids:
        others = ", ".join(sorted({contract.worker for contract in contracts}))
        raise SetupError(f"No contract for {worker} is in effect. The files name these workers: {others}.")
    if wanted not in ids and (wanted or len(ids) > 1):
        raise SetupError(f"Choose one of the contracts for {worker} with --contract: {', '.join(ids)}.")
    return ContractBook.of(contract for contract in contracts if contract.id == (wanted or ids[0]))
