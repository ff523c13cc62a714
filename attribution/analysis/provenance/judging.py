"""Judges the values that an agent was the first to state: drafts a fault, then seeks an innocent explanation."""

from itertools import permutations

from attribution.analysis.provenance.arithmetic import LIKELY_CHANCE, Derivation
from attribution.analysis.provenance.counterparts import LEAD, PROOF
from attribution.analysis.provenance.explanations import Workings
from attribution.analysis.provenance.faults import Fault, FaultKind, draft_fault
from attribution.analysis.provenance.ledger import Ledger
from attribution.analysis.provenance.passages import ARGUMENTS, Passage
from attribution.analysis.provenance.resemblance import (
    CLEAR_SLIP,
    TELLING_SLIP,
    has_same_digits,
    same_unit,
    significant_digits,
)
from attribution.analysis.text.context import (
    field_of,
    is_bare_number,
    label_of,
    sentence_of,
    unit_of,
)
from attribution.analysis.text.cues import is_approximate, is_general, is_serial_number, is_total
from attribution.analysis.text.matching import same_value
from attribution.analysis.text.number_words import spelled_values
from attribution.analysis.text.stems import stems
from attribution.analysis.text.units import PERCENT
from attribution.analysis.text.values import NUMBER, Value, extract_values

_FEW_VALUES = 12
_MOST_DRAFTS = 24
_MOST_PARTS_NAMED, _MOST_OPERANDS_MENTIONED = 6, 3
_REMOTE_CHANCE, _SLIM_CHANCE = 0.002, 0.12


def judge(ledger: Ledger, passage: Passage, claims: list[Value], least_points: int) -> list[Fault]:
    """The faults among `claims`, which all first appear in `passage`."""
    workings = Workings(ledger, passage)
    claims = [claim for claim in claims if is_bare_number(claim) or _is_unexplained(claim, ledger, passage, workings)]
    sources = ledger.sources(passage) if claims else []
    # Drafts are cheap and explanations costly, so explanations are sought only for claims with a draft.
    drafts = []
    for claim in claims:
        draft = draft_fault(ledger, passage, claim, sources, least_points)
        if _is_worth_telling(draft, least_points) or _may_be_miscalculated(draft, workings):
            drafts.append(draft)
    drafts = [draft for draft in drafts if not ledger.was_said_before(draft.claim.value)]
    # If some sources went unrecorded, a few of so many values will resemble recorded ones by chance.
    if not drafts or (len(passage.values) > _FEW_VALUES and not ledger.is_complete(passage)):
        return []
    drafts.sort(key=_precedence)
    drafts = [draft for draft in drafts[:_MOST_DRAFTS] if not ledger.restated_from(*draft.claim)]
    if passage.is_call:
        _excuse_variations(drafts)
    doubted = {draft.claim.value for draft in drafts}
    faults = []
    # Judge the likeliest cause first, so that the figures which follow from it are not blamed too.
    for draft in drafts:
        is_cleared = draft.points < LEAD - 1 and workings.ends_a_list(draft.claim.value)
        fault = None if is_cleared else _examine(draft, workings, doubted)
        if fault and _is_worth_telling(fault, least_points):
            faults.append(fault)
        workings.accept(draft.claim.value)
    return faults


def _is_unexplained(claim: Value, ledger: Ledger, passage: Passage, workings: Workings) -> bool:
    """A total that adds up is the commonest new value, and the cheapest to clear."""
    is_copied = ledger.is_copied_within_run(passage, claim)
    return not is_copied and not (_is_exact_total(claim) and workings.adds_up(claim))


def _excuse_variations(drafts: list[Fault]) -> None:
    """Several values near one source are a range or a schedule, since a slip replaces it with only one."""
    alike = [draft for draft in drafts if draft.source and 0 < draft.slip < CLEAR_SLIP]
    for one, other in permutations(alike, 2):
        if one.source == other.source and not same_value(one.claim.value, other.claim.value):
            one.points = min(one.points, LEAD - 1)


def _is_worth_telling(fault: Fault, least_points: int) -> bool:
    """A fault with no source or failed tool needs an extra point, since answers are full of general knowledge."""
    return fault.points >= min(least_points + (not fault.source and not fault.failed_tool), PROOF)


def _may_be_miscalculated(draft: Fault, workings: Workings) -> bool:
    claim = draft.claim.value
    return _is_exact_total(claim) or (_is_long_amount(claim) and workings.may_be_near_miss(claim))


def _precedence(fault: Fault) -> tuple[int, bool, int]:
    """Telling slips sort first, then the order of the text. A total that opens the passage comes after its parts."""
    passage, value = fault.claim
    is_announced = is_total(value) and value is next(
        (other for other in passage.values if other.unit == value.unit), None
    )
    return -fault.slip if fault.slip >= TELLING_SLIP else 0, is_announced, value.start


def _examine(fault: Fault, workings: Workings, doubted: set[Value]) -> Fault | None:
    claim = fault.claim.value
    if fault.slip >= TELLING_SLIP and is_serial_number(claim):
        return fault
    derivation = _if_operands_mentioned(workings.derive_quickly(claim), fault)
    if not _excuses(derivation, fault):
        workings.accept_counts(claim)
        # Figures after a telling slip may have been calculated from it, so they cannot excuse it.
        workings.settle(doubted, until=claim if fault.slip >= TELLING_SLIP else None)
        if fault.slip < TELLING_SLIP:
            workings.accept_premises(claim, doubted, only_earlier=fault.is_named and fault.slip >= 2)
        derivation = _if_operands_mentioned(workings.derive(claim), fault)
        # A roundabout way to the same figure may have been found before the plain one.
        if fault.source and derivation and derivation.is_elaborate:
            derivation = _if_operands_mentioned(workings.derive_plainly(claim, fault.source.value), fault) or derivation
    if _excuses(derivation, fault):
        return None
    is_miscopied = fault.points >= PROOF and fault.is_telling
    if not is_miscopied and not fault.failed_tool and (objection := _objection(claim, workings)):
        if derivation and derivation.is_credible:
            return None
        return Fault(FaultKind.WRONG_ARITHMETIC, fault.claim, max(fault.points, PROOF), objection=objection)
    fault.may_be_calculated = derivation is not None and not derivation.is_elaborate
    if derivation and _casts_doubt(derivation, fault):
        is_likelier = not (fault.is_telling or fault.is_in_place) and derivation.chance < LIKELY_CHANCE
        fault.points = min(fault.points, LEAD) - is_likelier
        fault.slip, fault.is_named = 0, False
    elif fault.source and fault.points >= PROOF and not fault.is_telling and workings.is_opaque(claim):
        fault.points = LEAD
    return fault


def _if_operands_mentioned(derivation: Derivation | None, fault: Fault) -> Derivation | None:
    """Drops a calculation that would excuse a slip if the sentence does not mention its operands.

    Some unrelated figure often happens to make up the difference.
    """
    claim = fault.claim.value
    if not derivation or not fault.source or fault.slip < 2 or claim.kind is not NUMBER or is_total(claim):
        return derivation
    if not fault.claim.passage.is_call and not _starts_from_source(derivation, fault):
        return derivation
    if len(derivation.operands) > _MOST_OPERANDS_MENTIONED and not derivation.is_elaborate:
        return derivation  # Nobody lists the rows that a total adds up.
    # A tool's arguments have no sentence, so use the source's.
    sentence = sentence_of(fault.source.value if fault.claim.passage.voice is ARGUMENTS else claim)
    figures, words = [*extract_values(sentence), *spelled_values(sentence)], set(stems(sentence))
    is_reordered = has_same_digits(claim, fault.source.value)
    is_spoken = all(
        same_value(operand, fault.source.value)
        or any(same_value(figure, operand) for figure in figures)
        or (field_of(operand) and (same_unit(claim, operand) or not claim.unit))
        or (operand.within is fault.source.value.within and same_unit(claim, operand) and not is_reordered)
        or (label_of(operand) - label_of(fault.source.value)) & words
        for operand in derivation.operands
    )
    return derivation if is_spoken or derivation.chance < _REMOTE_CHANCE else None


def _excuses(derivation: Derivation | None, fault: Fault) -> bool:
    if derivation is None or not derivation.is_certain:
        return False
    if fault.slip < TELLING_SLIP:
        return True
    if _starts_from_source(derivation, fault):
        # A slip leaves a round difference, which some elaborate sum on the source will always make up.
        return not derivation.is_elaborate
    return derivation.chance < _REMOTE_CHANCE


def _starts_from_source(derivation: Derivation, fault: Fault) -> bool:
    return any(fault.source and same_value(operand, fault.source.value) for operand in derivation.operands)


def _casts_doubt(derivation: Derivation, fault: Fault) -> bool:
    """A calculation that chance could have produced excuses a vague resemblance, but not a telling one."""
    if not derivation.is_credible:
        return False
    if _starts_from_source(derivation, fault):
        return not derivation.is_elaborate or (fault.slip < TELLING_SLIP and derivation.chance < _SLIM_CHANCE)
    return not fault.is_telling and not (fault.kind is FaultKind.INVENTED and derivation.is_elaborate)


def _is_exact_total(value: Value) -> bool:
    unit = unit_of(value) if value.kind is NUMBER else None
    if not unit or unit.dimension == PERCENT or len(significant_digits(value)) < 3:
        return False
    return is_total(value) and not is_approximate(value) and not is_general(value)


def _is_long_amount(claim: Value) -> bool:
    is_long = claim.kind is NUMBER and unit_of(claim) is not None and len(significant_digits(claim)) >= 5
    return is_long and not is_approximate(claim)


def _objection(claim: Value, workings: Workings) -> str:
    """Explains why an underivable figure is wrong, if the passage shows what was meant. Otherwise ""."""
    if _is_long_amount(claim) and (intended := workings.near_miss(claim)):
        return f"though {intended.formula}"
    if not _is_exact_total(claim):
        return ""
    parts = [part for part in workings.stated(claim) if same_unit(claim, part) and part.amount < claim.amount * 2]
    parts = [part for part in parts if not is_approximate(part)]
    if len(parts) < 2 or not 0.4 < sum(part.amount for part in parts) / claim.amount < 4:
        return ""
    listed = ", ".join(part.text for part in parts[-_MOST_PARTS_NAMED:])
    return f"a total that does not follow from the amounts it lists ({listed})"
