"""The results that arithmetic can make of some values, each with the formula that gives it."""

from collections.abc import Iterator
from itertools import combinations
from operator import itemgetter
from typing import TypeAlias

from attribution.analysis.text.context import field_of, is_negative, unit_of
from attribution.analysis.text.cues import is_called_a_rate
from attribution.analysis.text.matching import in_cents
from attribution.analysis.text.units import MONEY, PERCENT
from attribution.analysis.text.values import Value

_MOST_COLUMNS = 16
_LONGEST_FORMULA = 12

# An amount, its dimension ("" for a plain number), a formula, and what fills the formula's {}s. Plain tuples,
# because thousands are made for each one that is read.
Term: TypeAlias = tuple[float, str, str, "tuple[Term | Value, ...]"]
amount_of = itemgetter(0)


def term_of(value: Value, amount: float) -> Term:
    unit = unit_of(value)
    if unit and unit.dimension == PERCENT and (value.unit or amount >= 1):
        amount *= unit.factor
    elif not unit and in_cents(value):
        return amount / 100, MONEY, "{}", (value,)
    return amount, unit.dimension if unit else "", "{}", (value,)


def operands_of(term: Term | Value) -> Iterator[Value]:
    if isinstance(term, Value):
        yield term
    else:
        for part in term[3]:
            yield from operands_of(part)


def formula_of(term: Term | Value, *, nested: bool = False) -> str:
    if isinstance(term, Value):
        return term.text
    written = term[2].format(*(formula_of(part, nested=True) for part in term[3]))
    return f"({written})" if nested and term[2] != "{}" else written


def sum_of(terms: list[Term]) -> Term:
    formula = " + ".join(["{}"] * min(len(terms), _LONGEST_FORMULA)) + " + …" * (len(terms) > _LONGEST_FORMULA)
    return sum(map(amount_of, terms)), terms[0][1], formula, tuple(terms)


def with_mean(total: Term) -> list[Term]:
    count = len(total[3])
    return [total, (total[0] / count, total[1], f"{{}} ÷ {count}", (total,))]


def fits(left: str, right: str) -> bool:
    return left == right or not left or not right


def rate_of(term: Term) -> float:
    """The term as a fraction, or 0 if it cannot be a rate. A tool may give a percentage as a bare number."""
    amount, dimension, _, (first, *_) = term
    if dimension == PERCENT or (not dimension and amount < 1):
        return amount
    return (
        amount / 100 if not dimension and amount < 100 and isinstance(first, Value) and is_called_a_rate(first) else 0
    )


def combine(left: Term, right: Term, rate: float) -> list[Term]:
    """Each operation on the pair. Callers try both orders, so a commutative one is returned for only one."""
    a, b, pair = left[0], right[0], (left, right)
    money = MONEY if MONEY in (left[1], right[1]) else ""
    terms: list[Term] = [(a / b, "" if left[1] == right[1] else money, "{} ÷ {}", pair)] if b else []
    if a >= b:
        if left[1] != MONEY or right[1] != MONEY:
            terms.append((a * b, money, "{} × {}", pair))
        if fits(left[1], right[1]):
            terms += [(a + b, left[1] or right[1], "{} + {}", pair), (a - b, left[1] or right[1], "{} − {}", pair)]
    if rate and left[1] != PERCENT:
        terms += [
            (a * (1 + rate), left[1], "{} plus {}", pair),
            (a * abs(1 - rate), left[1], "{} less {}", pair),
            (a / (1 + rate), left[1], "{} without {}", pair),
            (a * rate / (1 + rate), left[1], "the part of {} that is {} on top", pair),
        ]
        if rate != b:
            terms.append((a * rate, left[1], "{} × {}%", pair))
    return terms


def column_totals(values: list[Value]) -> Iterator[Term]:
    """Sums and means of a field over a tool's rows, and sums of one field times another."""
    columns: dict[tuple[int, str], list[Value]] = {}
    for value in values:
        if name := field_of(value) or (value.unit and value.unit.name):
            columns.setdefault((id(value.within), name), []).append(value)
    full = [column for column in columns.values() if len(column) > 1][:_MOST_COLUMNS]
    for column in full:
        total = sum_of([term_of(value, value.amount) for value in column])
        yield from with_mean(total)
        if debits := sum(value.amount for value in column if is_negative(value)):
            yield abs(total[0] - 2 * debits), *total[1:]
    for left, right in combinations(full, 2):
        if len(left) == len(right) and left[0].within is right[0].within:
            yield sum_of([(a.amount * b.amount, "", "{} × {}", (a, b)) for a, b in zip(left, right, strict=True)])
