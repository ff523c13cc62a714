"""Expressions over `input` and `output`, such as `output.refund <= input.paid`."""

from attribution.analysis.contracts.expressions import expression_fault, names_in, parse, paths_in

SIDES = ("input", "output")


class Invariant:
    def __init__(self, expression: str) -> None:
        """The expression must have no `invariant_fault`."""
        self.expression, self.tree = expression, parse(expression)
        self.sides = names_in(self.tree).intersection(SIDES)
        self.paths = [path for path in paths_in(self.tree) if path.startswith(("input.", "output."))]


def invariant_fault(expression: str) -> str:
    fault = expression_fault(expression, SIDES, "Fields start with input. or output.")
    return fault or ("" if Invariant(expression).sides else "Mentions neither input nor output.")
