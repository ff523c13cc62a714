"""The figures of a set of runs, and the measures that are read from them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from attribution.web import formats


@dataclass(frozen=True, slots=True)
class Figures:
    runs: int = 0
    attributed: int = 0
    undetermined: int = 0
    judged: int = 0  # Runs with an outcome.
    bad: int = 0
    with_errors: int = 0
    p50_ms: float | None = None
    p95_ms: float | None = None
    tokens: int | None = None
    tokens_complete: bool = True  # False when some model calls reported none.
    cost: float | None = None
    cost_complete: bool = True  # False when some have no price.

    @property
    def clean(self) -> int:
        return self.runs - self.attributed - self.undetermined


@dataclass(frozen=True, slots=True)
class Measure:
    title: str
    explanation: str
    amount: str  # A field of Figures.
    show: Callable[[object], str]
    axis: dict[str, str]
    per: str = ""  # The field that `amount` is divided by.
    complete: str = ""  # The field that says whether `amount` leaves anything out.
    adds_up: bool = False
    counted: dict[str, str] = field(default_factory=dict)  # The filter for the runs in `amount`, if only some are.
    sort: str = ""  # Sorts the linked runs so that the largest contributors come first.

    def of(self, figures: Figures) -> float | None:
        amount: float | None = getattr(figures, self.amount)
        whole = getattr(figures, self.per) if self.per else 1
        return None if amount is None or not whole else amount / whole if self.per else amount

    def is_floor(self, figures: Figures) -> bool:
        return bool(self.complete) and self.of(figures) is not None and not getattr(figures, self.complete)

    def text(self, figures: Figures) -> str:
        return f"{'≥ ' if self.is_floor(figures) else ''}{self.show(self.of(figures))}"

    def counts(self, figures: Figures) -> tuple[int, int]:
        """For a measure that is a share: its numerator and its denominator, in runs."""
        return getattr(figures, self.amount), getattr(figures, self.per)

    def note(self, figures: Figures) -> str:
        hits, total = self.counts(figures) if self.counted else (0, 0)
        return f"{formats.compact(hits)} of {formats.compact(total)}" if total else ""


def _share(title: str, explanation: str, amount: str, per: str, **counted: str) -> Measure:
    return Measure(title, explanation, amount, formats.percent, {"tickformat": "~%"}, per, counted=counted)


def _time(title: str, explanation: str, amount: str) -> Measure:
    axis = {"ticksuffix": " s", "exponentformat": "none"}
    return Measure(title, explanation, amount, formats.duration_ms, axis, sort="-duration_ms")


_COUNT, _DOLLARS = {"tickformat": "~s"}, {"tickprefix": "$"}
MEASURES = {
    "runs": Measure("Runs", "How many runs started.", "runs", formats.compact, _COUNT, adds_up=True),
    "fault_rate": _share(
        "Root found",
        "The share of runs with a proven root. The others are not proven right.",
        "attributed",
        "runs",
        verdict="attributed",
    ),
    "bad_rate": _share(
        "Bad feedback", "The share marked bad, of the runs that have feedback.", "bad", "judged", outcome="bad"
    ),
    "error_rate": _share(
        "Errors",
        "The share of runs in which a call failed, recovered from or not.",
        "with_errors",
        "runs",
        has="errors",
    ),
    "p50_ms": _time("Median time", "Half of the timed runs took less.", "p50_ms"),
    "p95_ms": _time("p95 time", "Nineteen in twenty timed runs took less.", "p95_ms"),
    "tokens": Measure(
        "Tokens",
        "Input and output tokens, each model call once.",
        "tokens",
        formats.compact,
        _COUNT,
        complete="tokens_complete",
        adds_up=True,
        sort="-tokens",
    ),
    "cost": Measure(
        "Cost",
        "What the model calls cost.",
        "cost",
        formats.money,
        _DOLLARS,
        complete="cost_complete",
        adds_up=True,
        sort="-cost",
    ),
    "cost_per_run": Measure(
        "Cost per run", "The mean cost.", "cost", formats.money, _DOLLARS, "runs", "cost_complete", sort="-cost"
    ),
}
