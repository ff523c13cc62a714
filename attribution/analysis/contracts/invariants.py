"""Expressions over `input` and `output`, such as `output.refund <= input.paid`."""

import ast
from contextlib import suppress
from typing import Any

from attribution.analysis.contracts.expressions import (
    Evaluator,
    MissingFieldError,
    expression_fault,
    names_in,
    parse,
    paths_in,
)

SIDES = ("input", "output")


class Invariant:
    def __init__(self, expression: str) -> None:
        """The expression must have no `invariant_fault`."""
        self.expression, self.tree = expression, parse(expression)
        self.sides = names_in(self.tree).intersection(SIDES)
        self.paths = [path for path in paths_in(self.tree) if path.startswith(("input.", "output."))]

    def trips_on_input(self, values: dict[str, Any]) -> bool:
        """Of one that does not hold: whether an operation could not be done with what the input gave it."""
        retrace, sides = _Retrace(values), dict[ast.AST, set[str]]()
        with suppress(TypeError, MissingFieldError):
            retrace.holds(self.tree)
        if (node := retrace.failed) is None:
            return False
        _note_sides(self.tree, {side: {side} for side in SIDES}, sides)
        operands = [one for one in _operands(node, retrace.divided_by_zero) if one in retrace.values]
        given = [retrace.values[one] for one in operands if sides[one] == {"input"}]
        answered = [retrace.values[one] for one in operands if "output" in sides[one]]
        # A number fits any arithmetic or ordering. Of other values it is not known which was meant to fit.
        is_membership = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn)
        fitting = (int, float) if isinstance(node, ast.BinOp | ast.Compare) and not is_membership else ()
        return bool(given) and (None in given or all(type(value) in fitting for value in answered))


class _Retrace(Evaluator):
    """Notes each part's value, and the innermost part that failed. A sound turn is spared this work."""

    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__(names)
        self.values: dict[ast.AST, Any] = {}
        self.failed: ast.AST | None = None
        self.divided_by_zero = False

    def _eval(self, node: ast.AST) -> Any:
        try:
            self.values[node] = super()._eval(node)
        except (TypeError, ValueError, ArithmeticError, MissingFieldError) as error:
            if self.failed is None:
                self.failed, self.divided_by_zero = node, isinstance(error, ZeroDivisionError)
            raise
        return self.values[node]


def _operands(node: ast.AST, divided_by_zero: bool) -> list[ast.AST]:
    if isinstance(node, ast.BinOp) and divided_by_zero:
        return [node.right]
    if isinstance(node, ast.GeneratorExp | ast.ListComp):
        return [loop.iter for loop in node.generators]
    return list(ast.iter_child_nodes(node))


def _note_sides(node: ast.AST, names: dict[str, set[str]], sides: dict[ast.AST, set[str]]) -> set[str]:
    """Notes the sides that each part reads. A loop's variable has those of what it loops over."""
    parts = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.GeneratorExp | ast.ListComp):
        for loop in node.generators:
            names = names | dict.fromkeys(names_in(loop.target), _note_sides(loop.iter, names, sides))
        parts = [node.elt, *(test for loop in node.generators for test in loop.ifs)]
    own = names.get(node.id, set()) if isinstance(node, ast.Name) else set()
    sides[node] = own.union(*(_note_sides(part, names, sides) for part in parts))
    return sides[node]


def invariant_fault(expression: str) -> str:
    fault = expression_fault(expression, SIDES, "Fields start with input. or output.")
    return fault or ("" if Invariant(expression).sides else "Mentions neither input nor output.")
