"""Finds the source value that a new value most likely stands in for."""

from operator import attrgetter

from attribution.analysis.provenance.alignment import fills_its_slot
from attribution.analysis.provenance.displacement import (
    CROWD,
    MANY,
    MOMENTS,
    SHORTLIST,
    Counterpart,
    is_stated,
    most_for_its_place,
    takes_its_place,
)
from attribution.analysis.provenance.ledger import Mention
from attribution.analysis.provenance.passages import TOOL_RESULT, Passage
from attribution.analysis.provenance.resemblance import (
    comparable,
    same_unit,
    shared_label,
    significant_digits,
    slip,
)
from attribution.analysis.text.context import field_of, is_bare_number, is_small_count, word_before
from attribution.analysis.text.cues import bound_of, is_approximate, is_general
from attribution.analysis.text.matching import same_value, tolerance
from attribution.analysis.text.values import CODE, NAME, NUMBER, Value

PROOF = 4  # Points at which a coincidence is too unlikely to believe.
LEAD = PROOF - 1
_STILL_STATED = 3  # Points off for a source that the passage also repeats.


def find_counterpart(passage: Passage, claim: Value, sources: list[Passage], least_points: int) -> Counterpart | None:
    """The source value that the passage should have stated where it states the claim, if one scores enough."""
    pool = _pool(claim, sources)
    if not pool:
        return None
    distinct = len({(value.amounts, value.days, value.key) for _, value in pool})
    shortlist = _likeliest(passage, claim, pool, distinct, least_points)
    # `takes_its_place` is slow, so drop hopeless candidates first.
    hopeful = [found for found in shortlist if found.points + most_for_its_place(passage, claim, found) >= least_points]
    if not hopeful:
        return None
    given = {value.amount for _, value in pool if value.amounts}
    hopeful = [
        found
        for found in hopeful
        if found.points - _STILL_STATED >= least_points or not is_stated(passage, found, given)
    ]
    if not hopeful:
        return None
    displaced = [found.source for found in shortlist if not is_stated(passage, found, given)]
    setting = _context_penalty(passage, claim, pool, distinct)
    weighed = []
    for found in hopeful:
        is_displaced = found.source in displaced
        place = takes_its_place(passage, claim, found, displaced) if is_displaced else -_STILL_STATED
        points, is_in_place = found.points + setting + place, False
        if place >= 0 and (points == LEAD or (least_points < PROOF and least_points - 2 <= points <= PROOF)):
            is_in_place = fills_its_slot(passage, claim, found.source)
            points = _with_slot(passage, claim, found, points) if is_in_place else points
        if points >= least_points:
            weighed.append(found._replace(points=points - _looseness(passage, claim, found), is_in_place=is_in_place))
    return max(weighed, key=attrgetter("points"), default=None)


def _pool(claim: Value, sources: list[Passage]) -> list[Mention]:
    """The values that the claim could contradict."""
    kind, side = claim.kind, bound_of(claim) if claim.kind is NUMBER else 0
    return [
        Mention(source, value)
        for source in sources
        if not source.is_error
        for value in (source.names if kind is NAME else source.values)
        if value.kind is kind and comparable(claim, value) and not _rounds(value, claim)
        if not (side and _bounds(claim, side, value))
    ]


def _likeliest(
    passage: Passage, claim: Value, pool: list[Mention], distinct: int, least_points: int
) -> list[Counterpart]:
    """Ranks candidates by digits, labels and units."""
    # Labels alone never take two bare numbers in prose to `PROOF`, so skip reading them.
    is_wordless = least_points >= PROOF and is_bare_number(claim)
    scored = []
    for mention in pool:
        likeness, units_agree = slip(claim, mention.value), same_unit(claim, mention.value)
        if likeness or (distinct <= MANY and (units_agree or not (is_wordless and is_bare_number(mention.value)))):
            label = shared_label(claim, mention.value)
            if (label > 1 or least_points < PROOF) and _is_one_of_many(mention, pool):
                label = min(label, 1)
            for_words = label or (likeness < 2 and _may_be_renamed(passage, claim, mention)) * (2 - likeness)
            scored.append(Counterpart(mention, likeness + for_words + units_agree, likeness, label))
    scored.sort(key=attrgetter("points", "slip"), reverse=True)
    return scored[:SHORTLIST]


def _with_slot(passage: Passage, claim: Value, found: Counterpart, points: int) -> int:
    """Adds points for position. In an answer that proves nothing without similar digits or words; in a call, never."""
    if not passage.is_call and (found.slip or found.points >= 2):
        return max(points + 1, LEAD)
    return points if claim.kind is CODE else max(points, LEAD)


def _may_be_renamed(passage: Passage, claim: Value, source: Mention) -> bool:
    """A JSON answer often renames a tool's field, leaving only a similar amount to link the two."""
    if passage.is_call or claim.kind is not NUMBER or source.passage.voice is not TOOL_RESULT:
        return False
    is_near = not is_small_count(claim) and source.value.amount / 1.5 < claim.amount < source.value.amount * 1.5
    return is_near and bool(field_of(claim) and field_of(source.value)) and not same_unit(claim, source.value)


def _is_one_of_many(source: Mention, pool: list[Mention]) -> bool:
    """Whether the source's field recurs, as in a tool's rows."""
    field = field_of(source.value)
    others = (value for passage, value in pool if passage is source.passage and value is not source.value)
    return bool(field) and field in map(field_of, others)


def _rounds(source: Value, claim: Value) -> bool:
    """A claim that is only more exact than its source does not contradict it."""
    gap = abs(source.amount - claim.amount) if source.kind is NUMBER else 0
    if not gap or gap >= source.amount / 8:
        return False
    return gap <= source.step / 2 or (gap <= tolerance(source) and is_approximate(source))


def _bounds(claim: Value, side: int, source: Value) -> bool:
    """ "Under 8" is a true bound on 5.2, but misquotes a limit of "under 6"."""
    return not bound_of(source) and (claim.amount - source.amount) * side > 0 and slip(claim, source) < 2


def _context_penalty(passage: Passage, claim: Value, pool: list[Mention], distinct: int) -> int:
    """Among many sources something always looks alike, so points come off."""
    crowding = (distinct > MANY) + (distinct > CROWD)
    # Several new dates are a schedule that the agent drew up.
    moments = [value for value in passage.values[:MANY] if value.kind is claim.kind] if claim.kind in MOMENTS else []
    is_schedule = any(
        not same_value(moment, claim) and not any(same_value(moment, value) for _, value in pool[:MANY])
        for moment in moments
        if not is_approximate(moment)
    )
    return -crowding - is_schedule


def _looseness(passage: Passage, claim: Value, candidate: Counterpart) -> int:
    """Points off for a hedged or general claim, which is seldom a copy unless the hedge was copied too."""
    is_hedged = is_approximate(claim) and word_before(claim) != word_before(candidate.source.value)
    if passage.is_call and candidate.slip and bound_of(claim) and bound_of(candidate.source.value):
        return 1  # One limit restates another.
    if not is_hedged and (passage.is_call or not is_general(claim)):
        return 0
    # "About 6,450" still promises three digits, and "I'd take TP218" means that flight.
    return 1 if claim.kind is CODE or (claim.kind is NUMBER and len(significant_digits(claim)) >= 3) else 2
