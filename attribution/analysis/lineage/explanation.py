from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from attribution.analysis.lineage.combinations import dimension_title


class Basis(StrEnum):
    SIDE_BY_SIDE = "side_by_side"  # The two versions differed while both ran.
    TIMING = "timing"  # They did not run together for long, but the shift began with the change.


@dataclass(frozen=True, slots=True)
class Change:
    worker: str
    dimension: str
    old: str
    new: str
    began_at: datetime

    @property
    def title(self) -> str:
        return f"{self.worker}'s {dimension_title(self.dimension)} went from {self.old} to {self.new}"


@dataclass(frozen=True, slots=True)
class SuspectChange(Change):
    upstream: bool
    basis: Basis
    evidence: str  # One sentence with the figures.
    rollback: dict[str, str]  # The last stable combination of `worker`, by dimension. Empty if none was stable.
    alongside: list[Change] = field(default_factory=list)  # Changes on the same turns, which fit as well.


@dataclass(frozen=True, slots=True)
class ClearedChange(Change):
    reason: str


@dataclass(frozen=True, slots=True)
class Explanation:
    sentence: str
    change: SuspectChange | None = None
    cleared: list[ClearedChange] = field(default_factory=list)
    began_at: datetime | None = None  # Of the shift, which may come well after the change.
