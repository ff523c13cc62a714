"""The trail of one part of a result: where it first appeared, what its source said, and who carried it on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from attribution.analysis.model import Run
from attribution.analysis.provenance.arithmetic import LIKELY_CHANCE, Derivation
from attribution.analysis.provenance.counterparts import LEAD
from attribution.analysis.provenance.evidence import introduce, quote, reason, shown
from attribution.analysis.provenance.explanations import Workings
from attribution.analysis.provenance.faults import Fault
from attribution.analysis.provenance.fields import contradicted_fields
from attribution.analysis.provenance.judging import judge
from attribution.analysis.provenance.ledger import Ledger, Mention, find_in, find_phrase
from attribution.analysis.provenance.passages import TOOL_RESULT, Passage
from attribution.analysis.provenance.spread import carriers
from attribution.analysis.text.names import extract_names
from attribution.analysis.text.units import PERCENT
from attribution.analysis.text.values import NUMBER, Value, extract_values

_MOST_SELECTED = 8
_MOST_ANCESTORS = 40
_MOST_CARRIERS = 30
_MOST_OPERANDS = 12
_SMALL = 20


class Origin(StrEnum):
    GIVEN = "given"  # Given by the request, a prompt or a tool.
    CALCULATED = "calculated"
    ALTERED = "altered"
    UNSOURCED = "unsourced"
    UNSEEN = "unseen"  # Its author had a source that the trace does not show.
    NOT_FOUND = "not_found"


@dataclass(slots=True)
class Sighting:
    span_id: str
    agent: str  # Empty for the request.
    label: str  # Such as "score_order returned".
    quote: str
    value: str  # The part of the quote that matters, as it is spelt there.


@dataclass(slots=True)
class Trail:
    value: str
    origin: Origin
    summary: str  # One sentence.
    first: Sighting | None = None
    sources: list[Sighting] = field(default_factory=list)  # What it was altered, restated or calculated from.
    carriers: list[Sighting] = field(default_factory=list)  # In order.


@dataclass(slots=True)
class Position:
    start: int
    end: int
    kind: str  # number, date, time, code or name


def value_positions(text: str) -> list[Position]:
    """The parts of a text that have a trail, in order and without overlap."""
    positions: list[Position] = []
    for value in sorted([*extract_values(text), *extract_names(text)], key=lambda value: (value.start, -value.end)):
        if not positions or value.start >= positions[-1].end:
            positions.append(Position(value.start, value.end, value.kind.value))
    return positions


def trail(run: Run, text: str) -> Trail:
    """Where `text` holds several values, the trail is that of the most doubtful."""
    ledger = Ledger(run)
    doubt = (Origin.ALTERED, Origin.UNSOURCED, Origin.UNSEEN, Origin.CALCULATED, Origin.GIVEN)
    trails = [_trail(ledger, mention) for mention in selected_values(ledger, text)]
    missing = Trail(text, Origin.NOT_FOUND, "Nothing recorded in this run holds that text.")
    return min(trails, key=lambda found: doubt.index(found.origin), default=missing)


def untraced_values(ledger: Ledger, values: list[Value]) -> Iterator[Value]:
    """The result's values that nothing in the conversation gave, and that follow from no calculation."""
    for value in values:
        began_in, first = _beginning(ledger, ledger.first(ledger.result, value))
        if not (first.passage.given or began_in.restated_from(*first) or _derivation(began_in, first)):
            yield value


def selected_values(ledger: Ledger, text: str) -> list[Mention]:
    """The last mention of each value in `text`, or of the text itself if it holds no value."""
    text = text.strip()
    wanted = extract_values(text)[:_MOST_SELECTED]
    for passage in [ledger.result, *reversed(ledger.passages)] if text else ():
        found = [Mention(passage, value) for selected in wanted if (value := find_in(passage, selected))]
        if phrase := None if found else find_phrase(passage, text):
            # A selection may cut a value in two.
            cut = [value for value in passage.values if value.start < phrase.end and phrase.start < value.end]
            found = [Mention(passage, value) for value in cut[:_MOST_SELECTED] or [phrase]]
        if found:
            return found
    return []


def ancestry(ledger: Ledger, mention: Mention) -> list[Mention]:
    """The first statement of a value, then that of everything it was restated, calculated or looked up from."""
    line = [ledger.first(*mention)]
    for current in line:
        for parent in _parents(ledger, current) if len(line) < _MOST_ANCESTORS else ():
            if (origin := ledger.first(*parent)) not in line:
                line.append(origin)
    return line


def _parents(ledger: Ledger, mention: Mention) -> list[Mention]:
    passage = mention.passage
    if passage.voice is TOOL_RESULT:
        earlier = reversed(ledger.passages[: passage.order])
        call = next(
            (
                other
                for other in earlier
                if other.turn is passage.turn and other.addressee == passage.addressee and other.is_call
            ),
            None,
        )
        return [Mention(call, value) for value in [*call.values, *call.names][:_MOST_OPERANDS]] if call else []
    if passage.given:
        return []
    if source := ledger.restated_from(*mention):
        return [source]
    derivation = _derivation(ledger, mention)
    return _operands(ledger, passage, derivation) if derivation else []


def _derivation(ledger: Ledger, mention: Mention) -> Derivation | None:
    passage, claim = mention
    workings = Workings(ledger, passage)
    workings.settle({claim})
    workings.accept_premises(claim, set())
    derivation = workings.derive(claim)
    if not derivation or not derivation.is_credible:
        return None
    # Something always adds up to a small number.
    is_small = claim.kind is NUMBER and claim.step >= 1 and claim.amount < _SMALL
    return None if is_small and (derivation.chance >= LIKELY_CHANCE or _is_roundabout(derivation)) else derivation


def _is_roundabout(derivation: Derivation) -> bool:
    return derivation.is_elaborate or any(
        operand.unit and operand.unit.dimension == PERCENT for operand in derivation.operands
    )


def _operands(ledger: Ledger, passage: Passage, derivation: Derivation) -> list[Mention]:
    holders = [passage, *ledger.surroundings(passage)]
    return [
        Mention(
            next((holder for holder in holders if operand in holder.values or operand in holder.spelled), passage),
            operand,
        )
        for operand in derivation.operands[:_MOST_OPERANDS]
    ]


def _sighting(mention: Mention) -> Sighting:
    passage = mention.passage
    agent = passage.turn.agent if passage.turn else ""
    return Sighting(passage.span_id, agent, introduce(passage), quote(mention), shown(mention))


def _trail(ledger: Ledger, selected: Mention) -> Trail:
    first = ledger.first(*selected)
    began_in, first = _beginning(ledger, first)
    origin, summary, sources = _account(began_in, first)
    carried = carriers(began_in, first) + ([] if began_in is ledger else [selected])
    return Trail(
        value=shown(selected),
        origin=origin,
        summary=summary[0].upper() + summary[1:] if summary.startswith("the ") else summary,
        first=_sighting(first),
        sources=[_sighting(source) for source in sources],
        carriers=[_sighting(carrier) for carrier in carried[-_MOST_CARRIERS:]],
    )


def _beginning(ledger: Ledger, first: Mention) -> tuple[Ledger, Mention]:
    """A value that an agent repeats from an earlier run of the conversation keeps the origin that it had there."""
    if first.passage.given or any(find_in(source, first.value) for source in ledger.received(first.passage)):
        return ledger, first
    for earlier in reversed(ledger.earlier):
        if found := earlier.last_mention(first.value):
            return earlier, earlier.first(*found)
    return ledger, first


def _account(ledger: Ledger, first: Mention) -> tuple[Origin, str, list[Mention]]:
    passage, value = first
    stated = f"{introduce(passage)} {shown(first)}"
    if passage.given:
        return Origin.GIVEN, f"{stated}.", []
    if source := ledger.restated_from(passage, value):
        return Origin.GIVEN, f"{stated}, and {introduce(source.passage)} {shown(source) or 'the same'}.", [source]
    if fault := _fault_in(ledger, first):
        return (
            Origin.ALTERED if fault.source else Origin.UNSOURCED,
            reason(fault),
            [fault.source] if fault.source else [],
        )
    if derivation := _derivation(ledger, first):
        operands = [ledger.first(*operand) for operand in _operands(ledger, passage, derivation)]
        return Origin.CALCULATED, f"{stated}, which follows from {derivation.formula}.", operands
    if unseen := ledger.unseen(passage):
        return (
            Origin.UNSEEN,
            f"{stated} first. It may come from {' or '.join(unseen)}, which the trace does not show.",
            [],
        )
    return Origin.UNSOURCED, f"{stated} first, and nothing recorded before it holds that value.", []


def _fault_in(ledger: Ledger, first: Mention) -> Fault | None:
    passage, value = first
    new = [other for other in passage.values[:_MOST_ANCESTORS] if ledger.is_new(passage, other)]
    faults = [*judge(ledger, passage, list(dict.fromkeys([value, *new])), LEAD), *contradicted_fields(ledger, passage)]
    return next((fault for fault in faults if fault.claim.value.start == value.start), None)
