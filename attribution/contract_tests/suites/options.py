from dataclasses import dataclass
from pathlib import Path

from attribution.contract_tests.suites.results import Suite


@dataclass(frozen=True, slots=True)
class Options:
    snapshots: Path
    suites: tuple[Suite, ...]
    seed: int
    inputs: int
    max_seconds: float  # For one contract's properties.
    allow_side_effects: bool
    update_snapshots: bool
    ignored: tuple[str, ...]
    label: str
