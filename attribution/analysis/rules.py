"""What a project configures about the analysis of its runs."""

from dataclasses import dataclass, field

from attribution.analysis.contracts.book import ContractBook
from attribution.analysis.coordination.model import CoordinationRules
from attribution.analysis.guards.guard import Guard


@dataclass(frozen=True, slots=True)
class EvaluatorRule:
    """Which of an evaluator's results mean that a run is bad. A score has no fixed range or direction."""

    bad_below: float | None = None
    bad_above: float | None = None
    bad_labels: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    reasoning: float | None = None


@dataclass(frozen=True, slots=True)
class ActiveGuard:
    guard: Guard
    id: int = 0
    cause: int = 0  # The key of the incident that its matches join.
    environment: str | None = None  # None for any.


@dataclass(slots=True)
class Rules:
    evaluators: dict[str, EvaluatorRule] = field(default_factory=dict)
    prices: dict[str, Price] = field(default_factory=dict)
    contracts: ContractBook = field(default_factory=ContractBook)
    coordination: CoordinationRules = field(default_factory=CoordinationRules)
    # By agent and dimension, the stretches of text that were seen to vary by request.
    gaps: dict[tuple[str, str], frozenset[tuple[str, str]]] = field(default_factory=dict)
    drops_content: bool = False
    guards: list[ActiveGuard] = field(default_factory=list)
