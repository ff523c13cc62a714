"""The small part of Python in which invariants and conduct clauses are written."""

import ast
import math
import operator
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

from simpleeval import EvalWithCompoundTypes, IterableTooLong, NameNotDefined

from attribution.analysis.contracts import masks
from attribution.analysis.contracts.payloads import TooCostlyError, is_masked, measure
from attribution.analysis.contracts.problems import shown, suggestion
from ingest.values import shortened

MAX_LENGTH = 1000
MAX_NODES = 300
MAX_STEPS = 100_000


def _number(value: Any) -> float:
    if type(value) not in (int, float):
        raise TypeError(f"{shown(value)} is not a number")
    return float(value)


def _close(left: Any, right: Any) -> bool:
    """0.1 + 0.2 must equal 0.3."""
    kinds = {type(left), type(right)}
    if float in kinds and kinds <= {int, float}:
        return math.isclose(left, right, rel_tol=1e-12, abs_tol=1e-12)
    return bool(left == right)


def _arithmetic(apply: Callable[[float, float], float]) -> Callable[[Any, Any], float]:
    """Works on floats only, so that an expression cannot build a huge integer, string or list."""
    return lambda left, right: apply(_number(left), _number(right))


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: _arithmetic(operator.add),
    ast.Sub: _arithmetic(operator.sub),
    ast.Mult: _arithmetic(operator.mul),
    ast.Div: _arithmetic(operator.truediv),
    ast.Mod: _arithmetic(operator.mod),
    ast.USub: lambda value: -_number(value),
    ast.Not: operator.not_,
    ast.Eq: _close,
    ast.NotEq: lambda left, right: not _close(left, right),
    ast.Lt: lambda left, right: left < right and not _close(left, right),
    ast.Gt: lambda left, right: left > right and not _close(left, right),
    ast.LtE: lambda left, right: _close(left, right) or left <= right,
    ast.GtE: lambda left, right: _close(left, right) or left >= right,
    ast.In: lambda item, collection: item in collection,
    ast.NotIn: lambda item, collection: item not in collection,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": len,
    "abs": abs,
    "min": min,
    "max": max,
    "all": all,
    "any": any,
    "sum": lambda values: math.fsum(map(_number, values)),
    "round": lambda value, digits=0: round(_number(value), int(digits)),
    "lower": str.lower,
    "startswith": str.startswith,
    "endswith": str.endswith,
}
# For stored values. These raise MaskedError where a mask may have decided the result.
_WARY_OPERATORS: dict[type, Callable[..., Any]] = {
    **OPERATORS,
    ast.Eq: masks.doubting(OPERATORS[ast.Eq], False, masks.may_equal),
    ast.NotEq: masks.doubting(OPERATORS[ast.NotEq], True, masks.may_equal),
    ast.In: masks.doubting(OPERATORS[ast.In], False, masks.may_contain),
    ast.NotIn: masks.doubting(OPERATORS[ast.NotIn], True, masks.may_contain),
    **{kind: masks.ordering(OPERATORS[kind]) for kind in (ast.Lt, ast.Gt, ast.LtE, ast.GtE)},
}
_WARY_FUNCTIONS = FUNCTIONS | {
    "len": masks.length,
    "startswith": masks.doubting(str.startswith, False, masks.may_start),
    "endswith": masks.doubting(str.endswith, False, masks.may_end),
}
CONSTANTS = {"true": True, "false": False, "null": None}
_SYNTAX = (
    *OPERATORS,
    *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.List, ast.Tuple, ast.Call),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.And, ast.Or, ast.Compare, ast.IfExp),
    *(ast.GeneratorExp, ast.ListComp, ast.comprehension, ast.Load, ast.Store),
)


class MissingFieldError(LookupError):
    """Its text is the field as the expression names it."""

    def __init__(self, path: str, holder: Any) -> None:
        super().__init__(path)
        self.holder = holder


def parse(expression: str) -> ast.expr:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(" ".join(expression.strip().splitlines()), mode="eval").body


def names_in(tree: ast.AST) -> set[str]:
    """Includes the names of functions."""
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def paths_in(tree: ast.AST) -> list[str]:
    """The fields that it reads, each by its whole path."""
    nodes = list(ast.walk(tree))
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute | ast.Subscript)}
    whole = (node for node in nodes if isinstance(node, ast.Attribute) and node not in inner)
    return list(dict.fromkeys(map(ast.unparse, whole)))


def expression_fault(expression: str, names: Sequence[str], hint: str, with_keywords: Collection[str] = ()) -> str:
    """`hint` says which `names` there are. `with_keywords` are further functions, which take named arguments."""
    if len(expression) > MAX_LENGTH:
        return f"Is longer than {MAX_LENGTH:,} characters."
    try:
        nodes = list(ast.walk(parse(expression)))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it is nested too deeply"
        return f"Not an expression: {reason}. Write conditions with ==, and, or and not."
    if len(nodes) > MAX_NODES:
        return "Is too complex. Split it into several."
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    called = {node.func: node for node in nodes if isinstance(node, ast.Call)}
    named = {
        key for func, call in called.items() if ast.unparse(func) in with_keywords for key in call.keywords if key.arg
    }
    functions, names = [*FUNCTIONS, *with_keywords], [*names, *CONSTANTS, *sorted(bound)]
    for node in nodes:
        if node in called and not (isinstance(node, ast.Name) and node.id in functions):
            return f"{shortened(ast.unparse(node), 60)} is not a function. There are {', '.join(functions)}."
        if isinstance(node, ast.Name) and node not in called and node.id not in names:
            return f"{node.id} is unknown.{suggestion(node.id, names) or f' {hint}'}"
        is_assigned = isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
        if is_assigned or not (isinstance(node, _SYNTAX) or node in named):
            return f"{shortened(ast.unparse(node), 60) or type(node).__name__} is not allowed in an invariant."
    return ""


class Evaluator(EvalWithCompoundTypes):  # type: ignore[misc]
    """Sees JSON values only, and counts its steps."""

    def __init__(self, names: dict[str, Any], may_be_masked: bool = False) -> None:
        operators, functions = (_WARY_OPERATORS, _WARY_FUNCTIONS) if may_be_masked else (OPERATORS, FUNCTIONS)
        super().__init__(dict(operators), dict(functions), CONSTANTS | names)
        self.steps = 0
        self.used: list[str] = []  # The strings that were read, to check for masks.
        self._may_be_masked = may_be_masked
        self._passed_through: ast.AST | None = None
        self._looped_over: set[ast.AST] = set()
        self.nodes[ast.Attribute] = self.nodes[ast.Subscript] = self._field

    def holds(self, tree: ast.expr) -> bool:
        """Raises MissingFieldError, MaskedError, TooCostlyError, or TypeError where the values do not fit."""
        try:
            return bool(self.eval("", tree))
        except IterableTooLong:
            raise TooCostlyError from None
        except (ArithmeticError, ValueError, RecursionError) as error:
            raise TypeError(str(error)) from None
        except NameNotDefined as error:
            raise TypeError(f"{error.name} is used outside its loop") from None

    @property
    def read_a_mask(self) -> bool:
        return self._may_be_masked and any(map(is_masked, self.used))

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise TooCostlyError

    def _eval(self, node: ast.AST) -> Any:
        only_entered = node is self._passed_through
        if isinstance(node, ast.GeneratorExp | ast.ListComp):
            self._looped_over.update(loop.iter for loop in node.generators)
        value = self.nodes[type(node)](node)
        # Comparing or searching a value costs up to its size; taking one field out of it does not.
        self.spend(1 if only_entered else measure(value)[1])
        if isinstance(value, str):
            if self._may_be_masked and (only_entered or node in self._looped_over) and is_masked(value):
                raise masks.MaskedError  # Its characters are not the real ones.
            self.used.append(value)
        elif isinstance(value, list) and not only_entered:
            self.used += [item for item in value if isinstance(item, str)]
        return value

    def _field(self, node: ast.Attribute | ast.Subscript) -> Any:
        key = node.attr if isinstance(node, ast.Attribute) else self._eval(node.slice)
        self._passed_through = node.value
        holder = self._eval(node.value)
        try:
            return holder[int(key) if isinstance(key, float) else key]
        except (LookupError, TypeError):
            raise MissingFieldError(ast.unparse(node), holder) from None
