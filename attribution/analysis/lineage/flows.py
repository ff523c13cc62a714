"""Which combinations fed which, and where a consumer was given a schema that it does not accept."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

from attribution.analysis.contracts.contract import Contract
from attribution.analysis.lineage.combinations import Combination, Upstream, known_versions


@dataclass(frozen=True, slots=True)
class Flow:
    """A worker's turns on one combination, after the same feeders."""

    worker: str
    combination: Combination
    feeders: tuple[Upstream, ...]
    turns: int
    violated: int
    first_at: datetime
    last_at: datetime
    judged: int = 0  # The turns that a contract judged.
    broken: int = 0  # Those of them that were violated.


@dataclass(slots=True)
class Mismatch:
    producer: str
    schema_version: str
    consumer: str
    contract_id: str
    accepted: list[str]
    first_at: datetime
    last_at: datetime
    turns: int = 0


def schema_mismatches(flows: Iterable[Flow], contracts_of: Callable[[str], list[Contract]]) -> list[Mismatch]:
    """Latest first. Where several workers feed a turn, one accepted schema clears them all."""
    found: dict[tuple[str, ...], Mismatch] = {}
    for flow in flows:
        schemas = {feeder.worker: known_versions(feeder.combination).get("schema_version") for feeder in flow.feeders}
        for contract in contracts_of(flow.worker):
            accepted = contract.accepts_schema_versions
            if not accepted or any(schema in accepted for schema in schemas.values()):
                continue
            for producer, schema in schemas.items():
                if schema:
                    key = (producer, schema, flow.worker, contract.id)
                    mismatch = found.setdefault(key, Mismatch(*key, accepted, flow.first_at, flow.last_at))
                    mismatch.turns += flow.turns
                    mismatch.first_at = min(mismatch.first_at, flow.first_at)
                    mismatch.last_at = max(mismatch.last_at, flow.last_at)
    return sorted(found.values(), key=lambda mismatch: mismatch.last_at, reverse=True)
