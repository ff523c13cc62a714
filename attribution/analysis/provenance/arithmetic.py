"""Finds the calculation behind a number, and says how likely such a match is by chance.

With enough operands some combination gives any figure. So the simplest forms are tried first, units must fit, and
every result that lies near the target counts against the one that matched.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations, permutations, product

from msgspec.structs import replace

from attribution.analysis.provenance.resemblance import CLEAR_SLIP, slip
from attribution.analysis.provenance.terms import (
    Term,
    amount_of,
    column_totals,
    combine,
    fits,
    formula_of,
    operands_of,
    rate_of,
    sum_of,
    term_of,
    with_mean,
)
from attribution.analysis.remembering import lazy
from attribution.analysis.text.context import unit_of
from attribution.analysis.text.matching import same_value, tolerance
from attribution.analysis.text.units import MONEY, PERCENT, TEMPERATURE, TIME, convert
from attribution.analysis.text.values import NUMBER, Value

NEGLIGIBLE_CHANCE = 0.03
LIKELY_CHANCE = 0.3
_MOST_OPERANDS = 16
_MOST_ADDENDS, _MOST_SIGNED_ADDENDS = 10, 6
_MOST_COUNTS = 3
_DRIFT = 1e-5  # Relative error allowed, as from a rounded price multiplied many times.
# Factors that people use without stating them: halves, days in a week or month, quarters, months, hours, minutes.
_CONSTANTS = {factor: (f"{{}} × {factor}", f"{{}} ÷ {factor}") for factor in (2, 3, 4, 7, 12, 24, 30, 52, 60, 365)}
# Results within this fraction of the target count as rivals when estimating chance.
_NEIGHBOURHOOD = 0.25


@dataclass(slots=True)
class Derivation:
    operands: tuple[Value, ...]
    formula: str
    chance: float = 0.0  # How many equally good matches an arbitrary number would get.
    is_elaborate: bool = False  # Takes several steps, or a factor that nobody stated.

    @property
    def is_certain(self) -> bool:
        return self.chance < NEGLIGIBLE_CHANCE

    @property
    def is_credible(self) -> bool:
        return not self.is_elaborate or self.chance < LIKELY_CHANCE


class Calculator:
    """Pass `values` likeliest first, since only the first few are combined freely."""

    def __init__(self, values: Iterable[Value]) -> None:
        self._values = [value for value in values if value.kind is NUMBER]
        distinct: dict[tuple[float, str], Term] = {}
        for value in self._values:
            if len(distinct) < _MOST_OPERANDS and value.amount:
                term = term_of(value, value.amount)
                distinct.setdefault(term[:2], term)
        self._terms = list(distinct.values())
        self._found: dict[Value, Derivation | None] = {}

    @lazy
    def _plain(self) -> list[Term]:
        """Totals, means, proportions, and one operation on two operands."""
        terms = list(column_totals(self._values))
        for dimension in dict.fromkeys(term[1] for term in self._terms):
            alike = [term for term in self._terms if term[1] == dimension]
            for start, end in combinations(range(len(alike) + 1), 2):
                if end - start > 2:
                    terms += with_mean(sum_of(alike[start:end]))
        for right in self._terms:
            rate = rate_of(right)
            for left in self._terms:
                terms += combine(left, right, rate) if left is not right else ()
        counts = [term for term in self._terms if term[1] in ("", TIME) and term[0] in range(2, 32)]
        for (new, old), term in product(permutations(counts[:_MOST_COUNTS], 2), self._terms):
            if new[1] == old[1] and term[1] not in ("", PERCENT, TIME):
                terms.append((term[0] * new[0] / old[0], term[1], "{} × {} ÷ {}", (term, new, old)))
        return sorted(terms, key=amount_of)

    @lazy
    def _customary(self) -> list[Term]:
        terms: list[Term] = []
        for term in self._terms:
            amount, dimension, operand = term[0], term[1], (term,)
            if amount < 1:
                terms.append((1 - amount, dimension, "1 − {}", operand))
            for constant in _CONSTANTS if dimension != PERCENT else (4, 12):
                times, over = _CONSTANTS[constant]
                terms += (amount * constant, dimension, times, operand), (amount / constant, dimension, over, operand)
        for pair in permutations(self._terms, 2):
            (a, dimension, _, _), (b, other, _, _) = pair
            if fits(dimension, other):
                terms.append((abs(a / b - 1), PERCENT, "the change to {} from {}", pair))
                terms.append((a / (a + b), PERCENT, "the share of {} beside {}", pair))
                terms += [((a + b) / 2, dimension, "the mean of {} and {}", pair)] if a > b else ()
        return sorted(terms, key=amount_of)

    def simple(self, claim: Value) -> Derivation | None:
        if claim not in self._found:
            self._found[claim] = self._simple(claim)
        return self._found[claim]

    def _simple(self, claim: Value) -> Derivation | None:
        for restated in self._in_each_unit(claim):
            if found := _look_up(restated, [self._plain]):
                return found
        return _look_up(claim, [self._plain, self._customary], is_elaborate=True)

    def _in_each_unit(self, claim: Value) -> Iterator[Value]:
        """A total in tonnes may add up kilograms."""
        yield claim
        stated = unit_of(claim)
        if stated and stated.dimension not in (MONEY, PERCENT, TEMPERATURE):
            for unit in dict.fromkeys(map(unit_of, self._values[:_MOST_OPERANDS])):
                if unit and unit != stated and (size := convert(1, stated, unit)):
                    yield replace(claim, amounts=(claim.amount * size,), step=claim.step * size, unit=unit, notes={})

    def near_miss(self, claim: Value) -> Derivation | None:
        """A plain calculation whose result is one slip of the pen from the claim."""
        for term in _between(self._plain, claim.amount, claim.amount / 2):
            result = claim.with_amount(round(term[0] / claim.step) * claim.step)
            if slip(claim, result) == CLEAR_SLIP and not same_value(claim, result):
                return Derivation(tuple(operands_of(term)), f"{formula_of(term)} = {result.amount:,.10g}")
        return None

    def sums(self, claim: Value) -> Derivation | None:
        """Tries sums of amounts in the claim's dimension, with some of them subtracted."""
        dimension = term_of(claim, claim.amount)[1]
        alike = sorted(
            (term for term in self._terms if fits(term[1], dimension)), key=lambda term: term[1] != dimension
        )
        sums: list[Term] = []
        for parts, signs in ((alike[:_MOST_ADDENDS], (1,)), (alike[:_MOST_SIGNED_ADDENDS], (1, -1))):
            grown: list[Term] = []
            for part in sorted(parts, key=amount_of, reverse=True):
                grown += [
                    (so_far[0] + sign * part[0], dimension, "{} + {}" if sign > 0 else "{} − {}", (so_far, part))
                    for so_far in grown
                    for sign in signs
                ]
                grown.append(part)
            sums += grown
        return _look_up(claim, [sorted(sums, key=amount_of)], is_elaborate=True)

    def two_steps(self, claim: Value) -> Derivation | None:
        """Tries each operand as the last step, and looks for a one-step result that it would turn into the claim."""
        goal = term_of(claim, claim.amount)[0]
        firsts = sorted(self._plain + self._customary, key=amount_of)
        amounts = list(map(amount_of, firsts))
        products = [term for term in self._plain if term[2] == "{} × {}"] if len(self._terms) <= 8 else []
        constants: list[Term] = [(constant, "", str(constant), ()) for constant in (2, 12)]
        results: list[Term] = []
        sought: list[float] = []
        slack = 2 * max(tolerance(claim) + 0.01 * (claim.step == 0.01), claim.amount * _DRIFT) / (claim.amount or 1)
        for last in [*self._terms, *products, *constants] if goal else ():
            b, rate = last[0], rate_of(last) if last[2] == "{}" else 0
            needed = [goal - b, goal + b, b - goal] if last[3] else []
            needed += [goal / b, goal * b, b / goal] if last[2] != "{} × {}" else []
            needed += [goal / (1 + rate), goal / (abs(1 - rate) or 1), goal / rate] if rate else []
            for amount in needed:
                reach = slack * (amount if amount > goal else goal)
                at = bisect_left(amounts, amount)
                for first in firsts[at - 2 if at > 2 else 0 : at + 2]:
                    if abs(first[0] - amount) <= reach:
                        results += combine(first, last, rate) + combine(last, first, 0)
            sought += needed
        if not results:
            return None
        tried = sum(len(_between(firsts, amount, amount * _NEIGHBOURHOOD)) for amount in sought)
        return _look_up(claim, [sorted(results, key=amount_of)], is_elaborate=True, tried=tried)


def _between(terms: list[Term], middle: float, reach: float) -> list[Term]:
    return terms[bisect_left(terms, middle - reach, key=amount_of) : bisect_right(terms, middle + reach, key=amount_of)]


def _makes_sense(term: Term, amount: float) -> bool:
    """Rejects a term that uses its own result, or adds weeks to months."""
    operands = list(operands_of(term))
    if term[2] in ("{} + {}", "{} − {}") and len(operands) == 2 and term[1] not in ("", MONEY, PERCENT):
        left, right = map(unit_of, operands)
        if left and right and left != right:
            return False
    return all(operand.amount != amount for operand in operands)


def _grain(amount: float) -> float:
    """1 or 0.1 if the amount is a multiple of it, else 0. By chance, 12.00 is matched as easily as 12."""
    return next((grain for grain in (1, 0.1) if abs(amount / grain - round(amount / grain)) < 1e-6), 0)


def _look_up(
    claim: Value, tables: list[list[Term]], *, is_elaborate: bool = False, tried: int = 0
) -> Derivation | None:
    """Searches only the last table. The others were searched earlier, and add to the odds of a chance match."""
    for amount in filter(None, claim.amounts):
        goal, dimension, _, _ = term_of(claim, amount)
        # Half a cent more, for operands that were themselves rounded on the way.
        slack = (tolerance(claim) + 0.0051 * (claim.step == 0.01 and dimension == MONEY)) * goal / claim.amount
        slack = max(slack, goal * _DRIFT)
        matches = _between(tables[-1], goal, slack)
        fitting = [term for term in matches if fits(term[1], dimension) and _makes_sense(term, amount)]
        if fitting:
            term = min(fitting, key=lambda term: abs(term[0] - goal) // (slack / 4))
            nearby = chain.from_iterable(_between(table, goal, goal * _NEIGHBOURHOOD) for table in tables)
            rivals = tried or len({other[0] for other in nearby if fits(other[1], dimension)})
            chance = rivals * max(slack / goal, _grain(amount) / 2 / amount) / _NEIGHBOURHOOD
            # 8,400 is read as 8.4 only for a calculation that leaves no doubt.
            if amount >= claim.amount or chance < NEGLIGIBLE_CHANCE:
                return Derivation(tuple(operands_of(term)), formula_of(term), chance, is_elaborate)
    return None
