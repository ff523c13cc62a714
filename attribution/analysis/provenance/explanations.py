"""The calculations in one passage: which of its new figures follow from what its author had."""

from collections.abc import Iterator
from itertools import accumulate, islice
from math import isclose

from attribution.analysis.provenance.arithmetic import Calculator, Derivation
from attribution.analysis.provenance.date_arithmetic import derive_from_calendar
from attribution.analysis.provenance.ledger import Ledger
from attribution.analysis.provenance.passages import Passage
from attribution.analysis.provenance.resemblance import significant_digits
from attribution.analysis.provenance.terms import amount_of, column_totals, formula_of, operands_of
from attribution.analysis.remembering import lazy
from attribution.analysis.text.context import is_bare_number, is_small_count
from attribution.analysis.text.cues import is_approximate, is_general, is_total
from attribution.analysis.text.matching import same_value
from attribution.analysis.text.units import PERCENT
from attribution.analysis.text.values import CODE, NAME, NUMBER, Value

_MOST_VALUES, _MOST_FIGURES = 400, 40
_NEIGHBOURS, _JUST_BEFORE, _MOST_LINES = 5, 3, 7
_NEXT_TO, _BESIDE = 16, 80  # Characters.
_NEAR_PASSAGES = 3


class Workings:
    """A new figure becomes an operand only once accepted, or a wrong part and its total would excuse each other."""

    def __init__(self, ledger: Ledger, passage: Passage) -> None:
        self._ledger, self._passage = ledger, passage
        self._calculators: dict[frozenset[Value], Calculator] = {}

    def _calculator(self, values: list[Value]) -> Calculator:
        """Cached, since neighbouring figures and repeated passes mostly use the same few operands."""
        operands = frozenset(value for value in values if value.kind is NUMBER)
        if operands not in self._calculators:
            self._calculators[operands] = Calculator(values)
        return self._calculators[operands]

    @lazy
    def _accepted(self) -> set[Value]:
        return {value for value in self._passage.values[:_MOST_VALUES] if self._ledger.is_copied(self._passage, value)}

    @property
    def _pending(self) -> list[Value]:
        return [value for value in self._passage.values[:_MOST_VALUES] if value not in self._accepted][:_MOST_FIGURES]

    def accept(self, value: Value) -> None:
        self._accepted.add(value)

    def settle(self, doubted: set[Value], until: Value | None = None) -> None:
        """Accepts the figures that follow from those accepted so far. A doubted one needs a certain derivation."""
        for value in sorted(self._pending, key=lambda value: value.amounts) * 2:
            if value in self._accepted or value.kind is not NUMBER or (until and value.start > until.end + _NEXT_TO):
                continue
            derivations = filter(None, self._simple_derivations(value))
            if any(found.is_certain or (value not in doubted and not found.is_elaborate) for found in derivations):
                self.accept(value)

    def accept_counts(self, claim: Value) -> None:
        """Accepts what the author may have counted itself before the claim, such as the instalments that are left."""
        self._accepted.update(value for value in self._pending if is_small_count(value) and value.start < claim.start)

    def accept_premises(self, claim: Value, doubted: set[Value], *, only_earlier: bool = False) -> None:
        """Accepts what the author may have brought to the calculation itself, such as a rate that it knows."""
        for value in self._pending:
            is_premise = value.start < claim.start or (not only_earlier and _is_part_of(value, claim))
            if is_premise and value not in doubted and value is not claim:
                self.accept(value)

    def is_opaque(self, claim: Value) -> bool:
        """Whether a similar figure stays unexplained once the claim is accepted, so the author's method is unknown."""
        self.accept(claim)
        self.settle(set())
        alike = [value for value in self._pending if value.unit and value.unit == claim.unit and value.step < 1]
        for value in alike[:_NEIGHBOURS]:
            if not (is_approximate(value) or is_general(value) or self.derive(value)):
                return True
            self.accept(value)
        return False

    def stated(self, claim: Value, most: int = _MOST_FIGURES) -> list[Value]:
        """The accepted values nearest to the claim, in the passage's order. Those before it count as nearer."""
        nearest = sorted(
            self._accepted - {claim},
            key=lambda value: (
                claim.start - value.start if value.start < claim.start else 2.01 * (value.start - claim.start)
            ),
        )
        return sorted(nearest[:most], key=lambda value: value.start)

    @lazy
    def _seen(self) -> list[Value]:
        sources = self._ledger.sources(self._passage)
        values = [value for passage in sources for value in passage.values]
        words = [value for passage in (self._passage, *sources[:_NEAR_PASSAGES]) for value in passage.spelled]
        further = (passage for passage in self._ledger.surroundings(self._passage) if passage not in sources)
        # A prompt's rates and prices are operands. The bare numbers of its rules and examples are not.
        rates = (value for passage in further for value in passage.values if not is_bare_number(value))
        return [*values, *words, *rates]

    @lazy
    def _from_sources(self) -> Calculator:
        return Calculator(self._seen)

    def _simple_derivations(self, claim: Value) -> Iterator[Derivation | None]:
        near = self.stated(claim, _NEIGHBOURS)
        yield self._calculator(near).simple(claim)
        yield self._from_sources.simple(claim)
        yield self._calculator([*near[-3:], *self._seen[: 2 * _NEIGHBOURS]]).simple(claim)

    def _derivations(self, claim: Value) -> Iterator[Derivation | None]:
        """Cheapest first."""
        stated = self.stated(claim)
        if rounded := next((value for value in stated if same_value(claim, value)), None):
            yield Derivation((rounded,), rounded.text)
        if claim.kind is NUMBER:
            yield from self._simple_derivations(claim)
            yield self._column_total(claim)
        if claim.kind is not CODE and claim.kind is not NAME:
            shown = [*stated, *self._passage.spelled]
            yield derive_from_calendar(claim, shown, self._passage.time_ns, chance=0.01)
            yield derive_from_calendar(claim, shown + self._seen, self._passage.time_ns, chance=0.1)
        if claim.kind is NUMBER:
            if claim.unit:
                yield Calculator(value for value in [*stated, *self._seen] if value.unit == claim.unit).simple(claim)
            near = self._calculator(self.stated(claim, 2 * _NEIGHBOURS))
            shown_only = Calculator([*stated, *self._passage.spelled])
            mixed = Calculator([*self.stated(claim, _NEIGHBOURS), *self._passage.spelled[:2], *self._seen])
            for search in (near.sums, shown_only.simple, mixed.simple, shown_only.sums, self._from_sources.sums):
                yield search(claim)
            for calculator in (near, self._from_sources, mixed):
                yield calculator.two_steps(claim)

    def _column_total(self, claim: Value) -> Derivation | None:
        """Tries each result's column totals separately, since one would be lost among the sums of several results."""
        results = (*self._ledger.received(self._passage), *self._ledger.recalled(self._passage))
        for result in results if len(significant_digits(claim)) >= 3 else ():
            for total in column_totals([value for value in result.values if value.kind is NUMBER]):
                if isclose(amount_of(total), claim.amount):
                    return Derivation(tuple(operands_of(total)), formula_of(total))
        return None

    def adds_up(self, total: Value) -> bool:
        """Accepts a total that is the sum of the like amounts just before it."""
        parts = [part for part in self.stated(total) if part.unit == total.unit and part.start < total.start]
        sums = accumulate(part.amount for part in reversed(parts) if part.kind is NUMBER)
        if is_sum := any(isclose(amount, total.amount) for amount in islice(sums, 1, None)):
            self.accept(total)
        return is_sum

    def ends_a_list(self, total: Value) -> bool:
        """Whether the total follows from the last amount of each line above it, some of them perhaps taken off."""
        lines = {
            part.within.rfind("\n", 0, part.start): part.amount
            for part in self._passage.values[:_MOST_VALUES]
            if part.start < total.start and part.unit and part.unit == total.unit
        }
        sums = [0.0]
        for amount in list(lines.values())[: -_MOST_LINES - 1 : -1]:
            sums = [so_far + sign * amount for so_far in sums for sign in (1, -1)]
            if len(sums) > 2 and any(isclose(so_far, total.amount) for so_far in sums):
                return True
        return False

    def near_miss(self, claim: Value) -> Derivation | None:
        return self._calculator(self.stated(claim, _NEIGHBOURS)).near_miss(claim)

    def may_be_near_miss(self, claim: Value) -> bool:
        """Like `near_miss`, but also uses the figures just before the claim, accepted or not."""
        earlier = [value for value in self._passage.values[:_MOST_VALUES] if value.start < claim.start]
        return bool(self.near_miss(claim) or self._calculator(earlier[-_JUST_BEFORE:]).near_miss(claim))

    def derive_quickly(self, claim: Value) -> Derivation | None:
        """From the passage's own figures, in one step or as a sum."""
        if claim.kind is not NUMBER:
            return None
        return _best(
            self._calculator(self.stated(claim, most)).simple(claim) for most in (_NEIGHBOURS, 2 * _NEIGHBOURS)
        )

    def derive_plainly(self, claim: Value, source: Value) -> Derivation | None:
        """In one step, from the source and a figure near the claim."""
        found = self._calculator([source, *self.stated(claim, _NEIGHBOURS)]).simple(claim)
        return found if found and not found.is_elaborate and source in found.operands else None

    def derive(self, claim: Value) -> Derivation | None:
        return _best(self._derivations(claim))


def _is_part_of(later: Value, claim: Value) -> bool:
    """Whether a later figure is an input to the claim: an item of a total, or a factor given beside it."""
    if later.kind is not NUMBER or claim.kind is not NUMBER or later.amount >= claim.amount:
        return False
    is_factor = not later.unit or later.unit.dimension == PERCENT or later.amount * 20 < claim.amount
    return is_total(claim) or (is_factor and later.start - claim.end < _BESIDE)


def _best(derivations: Iterator[Derivation | None]) -> Derivation | None:
    found = []
    for derivation in filter(None, derivations):
        if derivation.is_certain:
            return derivation
        found.append(derivation)
    return min(found, key=lambda derivation: (derivation.is_elaborate, derivation.chance), default=None)
