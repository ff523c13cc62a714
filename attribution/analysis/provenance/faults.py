"""A value that looks wrong, and the first draft of the case against it."""

from dataclasses import dataclass
from enum import StrEnum

from attribution.analysis.model import Step
from attribution.analysis.provenance.counterparts import PROOF, find_counterpart
from attribution.analysis.provenance.intentions import most_points
from attribution.analysis.provenance.inventions import Invention, weigh_invention
from attribution.analysis.provenance.ledger import Ledger, Mention
from attribution.analysis.provenance.passages import TOOL_RESULT, Passage
from attribution.analysis.provenance.resemblance import TELLING_SLIP
from attribution.analysis.text.values import Value


class FaultKind(StrEnum):
    ALTERED = "altered_value"
    INVENTED = "invented_value"
    WRONG_ARGUMENT = "wrong_argument"
    WRONG_ARITHMETIC = "wrong_arithmetic"
    DISPUTED = "disputed_value"  # Named by an outcome, though nothing in the run contradicts it.


@dataclass(slots=True, eq=False)
class Fault:
    kind: FaultKind
    claim: Mention
    points: int
    source: Mention | None = None  # The value that the claim should have been.
    slip: int = 0
    is_named: bool = False  # The claim and the source have the same label.
    is_in_place: bool = False
    failed_tool: Step | None = None
    objection: str = ""  # Why the arithmetic is wrong, as the end of a sentence.
    may_be_calculated: bool = False  # A calculation gives the claim, though perhaps by chance.

    @property
    def is_contradicted(self) -> bool:
        """Whether a source shows the right value. If the claim may be calculated, only a tool's result counts."""
        return self.source is not None and (not self.may_be_calculated or self.source.passage.voice is TOOL_RESULT)

    @property
    def is_telling(self) -> bool:
        """Similar digits or a label tie the claim to its source."""
        return self.slip >= TELLING_SLIP or self.is_named


def draft_fault(ledger: Ledger, passage: Passage, claim: Value, sources: list[Passage], least_points: int) -> Fault:
    mention = Mention(passage, claim)
    invention = weigh_invention(ledger, mention, least_points)
    counterpart = find_counterpart(passage, claim, sources, least_points)
    if counterpart is None or _is_likelier(invention, counterpart.points, counterpart.slip):
        return Fault(FaultKind.INVENTED, mention, invention.points, failed_tool=invention.failed_tool)
    kind = FaultKind.WRONG_ARGUMENT if passage.is_call else FaultKind.ALTERED
    points = min(counterpart.points, most_points(ledger, mention, counterpart))
    return Fault(
        kind, mention, points, counterpart.source, counterpart.slip, counterpart.is_named, counterpart.is_in_place
    )


def _is_likelier(invention: Invention, points: int, slip: int) -> bool:
    return invention.points > points or (invention.points >= PROOF and slip < TELLING_SLIP)
