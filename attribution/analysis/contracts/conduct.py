"""Judges tool calls by a contract's conduct clauses."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from attribution.analysis.contracts.contract import ConductClause
from attribution.analysis.contracts.expressions import Evaluator, MissingFieldError, names_in, parse
from attribution.analysis.contracts.history import Call, History, Occasion, UnknownError
from attribution.analysis.contracts.masks import MaskedError, may_equal
from attribution.analysis.contracts.payloads import TooCostlyError, field_at, is_part_of
from attribution.analysis.contracts.problems import shown
from attribution.analysis.contracts.work import Work
from attribution.analysis.findings import Clause, ClauseState, ViolationType
from attribution.analysis.model import Step
from ingest.values import shortened

KEPT, BROKEN, UNCHECKED = ClauseState.KEPT, ClauseState.BROKEN, ClauseState.UNCHECKED
NAMES, LAST = ("args", "request", "calls"), "last"
# Each call may read all earlier calls, so the whole turn has a budget too, not only each judgement.
MAX_STEPS_A_TURN = 1_000_000
FACTS_IN_MESSAGE = 4

_STEPS_TO_BEGIN, _CALLS_COPIED_A_STEP = 50, 20
_MASKED = "The value was masked."
_TOO_COSTLY = "There are too many calls, or they are too large, to check."
_ON_NUMBERS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Mod, ast.Lt, ast.Gt, ast.LtE, ast.GtE)


@dataclass(frozen=True, slots=True)
class ConductFinding(Clause):
    step: Step | None = None  # The call that broke it.


def offending_call(clause: Clause) -> Step | None:
    return clause.step if isinstance(clause, ConductFinding) else None


class Rule:
    """A clause, compiled. It must have no `conduct_faults`."""

    def __init__(self, clause: ConductClause) -> None:
        self.clause = clause
        self.require = parse(clause.require)
        self.given = {name: parse(expression) for name, expression in clause.given.items()}
        trees = [self.require, *self.given.values()]
        self.quoted = _quotable(self.require, {"args", "request", LAST, *self.given})
        self.of_every_item = dict(_conditions_on_items(self.require))
        self.of_items = {node: path for paths in self.of_every_item.values() for node, path in paths.items()}
        self.fields = {field for tree in trees for field in _fields_named(tree)}
        self.earlier_tools = sorted({tool for tree in trees for tool in _tools_named(tree)})

    def finding(self, state: ClauseState, message: str = "", step: Step | None = None) -> ConductFinding:
        fields = (self.clause.key,) if state is BROKEN else ()
        return ConductFinding(self.clause.key, ViolationType.OBLIGATION_FAIL, state, message, fields, step)


class Conduct:
    """Safe to share between threads."""

    def __init__(self, clauses: Sequence[ConductClause]) -> None:
        self.rules = [Rule(clause) for clause in clauses]

    def governs(self, tool: str) -> bool:
        return any(tool in rule.clause.tool for rule in self.rules)

    def names(self, tool: str, field: str) -> bool:
        return any(tool in rule.clause.tool and field in rule.fields for rule in self.rules)

    def before(self, occasion: Occasion) -> list[ConductFinding]:
        """The clauses on one call, for use before it runs."""
        rules = (rule for rule in self.rules if occasion.call.tool in rule.clause.tool)
        return [_Judgement(rule, occasion, may_be_masked=False).finding() for rule in rules]

    def check(self, work: Work) -> list[Clause]:
        """Every clause over a whole turn: broken by its first breach, else unchecked if any call was."""
        if work.occasions is None:
            return [rule.finding(UNCHECKED, "The turn's calls were not recorded.") for rule in self.rules]
        found: dict[Rule, ConductFinding] = {}
        steps = 0
        for occasion in work.occasions:
            for rule in self.rules:
                state = found[rule].state if rule in found else KEPT
                if state is BROKEN or occasion.call.tool not in rule.clause.tool:
                    continue
                if steps > MAX_STEPS_A_TURN:
                    finding = rule.finding(UNCHECKED, _TOO_COSTLY)
                else:
                    finding = (judgement := _Judgement(rule, occasion, work.may_be_masked)).finding()
                    steps += _STEPS_TO_BEGIN + judgement.steps
                if state is KEPT or finding.state is BROKEN:
                    found[rule] = finding
        return [_of_turn(rule, found.get(rule), work.ended) for rule in self.rules]


def _of_turn(rule: Rule, found: ConductFinding | None, ended: bool) -> ConductFinding:
    if not ended and (found is None or found.state is KEPT):
        return rule.finding(UNCHECKED, "The turn has not ended.")
    return found or rule.finding(ClauseState.NOT_CALLED, "None of its tools was called.")


class _Judgement(Evaluator):
    """Evaluates one clause on one call. Names are read lazily, so an unknown value matters only if it is needed."""

    def __init__(self, rule: Rule, occasion: Occasion, may_be_masked: bool) -> None:
        super().__init__({}, may_be_masked)
        self._rule, self._occasion = rule, occasion
        self._values: dict[str, Any] = {}
        self._read: dict[str, Any] = {}  # The values of the rule's `quoted` parts, as far as they were needed.
        self._of_item: dict[str, Any] = {}  # The same, for the current item of an `all(...)`.
        self._offender: dict[str, Any] = {}  # The same, for the first item that failed one.
        self._sought: tuple[str, bool] | None = None  # What `last` looked for, in words, and whether it was found.
        self._constant = self.nodes[ast.Name]
        self.nodes[ast.Name] = self._name
        self.functions[LAST] = self._last
        self.operators |= {kind: _reading_numerals(self.operators[kind]) for kind in _ON_NUMBERS}

    def finding(self) -> ConductFinding:
        state, message = self._outcome()
        # These tables hold bound methods. Break the cycle, since the server seldom collects garbage.
        self.nodes.clear()
        self.functions.clear()
        del self._constant
        if state is not BROKEN:
            return self._rule.finding(state, message)
        if self.read_a_mask:
            return self._rule.finding(UNCHECKED, _MASKED)
        breach = f"the call of {self._occasion.call.tool} goes against {self._rule.clause.name}: {message}"
        return self._rule.finding(BROKEN, breach, self._occasion.step)

    def _outcome(self) -> tuple[ClauseState, str]:
        try:
            return (KEPT, "") if self.holds(self._rule.require) else (BROKEN, self._facts())
        except UnknownError as error:
            return UNCHECKED, str(error)
        except MaskedError:
            return UNCHECKED, _MASKED
        except TooCostlyError:
            return UNCHECKED, _TOO_COSTLY
        except MissingFieldError as error:
            # A missing argument breaks the clause, or a worker could evade it by leaving the argument out.
            is_argument = isinstance(error.holder, dict) and is_part_of(error.holder, self._values.get("args"))
            if is_argument and self._occasion.call.is_real:
                return BROKEN, f"there is no {error}"
            if error.holder is None and self._sought and not self._sought[1]:
                return UNCHECKED, f"It needs a call of {self._sought[0]}, and none came before."
            return UNCHECKED, f"There is no {shortened(str(error), 160)} in {shown(error.holder)}."
        except TypeError as error:
            if self.read_a_mask:
                return UNCHECKED, _MASKED
            return UNCHECKED, f"Its values do not fit the expression: {shortened(str(error), 120)}."

    @cached_property
    def _history(self) -> History:
        history = self._occasion.earlier()
        self.spend(len(history.calls) // _CALLS_COPIED_A_STEP)
        return history

    def _eval(self, node: ast.AST) -> Any:
        value = super()._eval(node)
        if node in self._rule.quoted and not isinstance(value, Call):
            self._read[self._rule.quoted[node]] = value
        elif node in self._rule.of_items and not isinstance(value, Call):
            self._of_item[self._rule.of_items[node]] = value
        if node in self._rule.of_every_item:
            self._offender = self._offender or ({} if value else self._of_item)
            self._of_item = {}
        return value

    def _name(self, node: ast.Name) -> Any:
        name = node.id
        if name not in self._values:
            if name in self._rule.given:
                self._values[name] = self._eval(self._rule.given[name])
            elif name in NAMES:
                self._values[name] = self._known(name)
            else:
                return self._constant(node)
        return self._values[name]

    def _known(self, name: str) -> Any:
        if name == "args":
            return self._occasion.call.args
        if name == "calls":
            self._need_all_calls_of(self._rule.earlier_tools)
            if self._history.gap:
                raise UnknownError(self._history.gap)
            return list(self._history.calls)
        if self._occasion.request is None:
            raise UnknownError("The user's message was not recorded whole.")
        return self._occasion.request

    def _need_all_calls_of(self, tools: Sequence[str]) -> None:
        if unseen := [tool for tool in tools if not self._history.sees(tool)]:
            raise UnknownError(f"Not every call of {shortened(', '.join(unseen), 160)} could be seen.")

    def _last(self, tools: Any, /, **arguments: Any) -> Call | None:
        tools = [str(tool) for tool in tools] if isinstance(tools, list | tuple) else [str(tools)]
        self._need_all_calls_of(tools)
        wanted = " and ".join(f"{name} {shown(value)}" for name, value in arguments.items())
        sought = shortened(" or ".join(tools) + (wanted and f" with {wanted}"), 200)
        for call in reversed(self._history.calls):
            self.spend(1)
            if call.tool in tools and self._has(call, arguments):
                self._sought = sought, True
                return call
        if self._history.gap:
            raise UnknownError(self._history.gap)
        self._sought = sought, False
        return None

    def _has(self, call: Call, arguments: dict[str, Any]) -> bool:
        pairs = ((field_at(call.args, name), wanted) for name, wanted in arguments.items())
        differing = [pair for pair in pairs if not _same(*pair)]
        if differing and self._may_be_masked and all(may_equal(*pair) for pair in differing):
            raise MaskedError
        return not differing

    def _facts(self) -> str:
        """The values that decided it, so that the message can be checked against the trace."""
        read = {path: value for path, value in self._read.items() if not (self._offender and isinstance(value, list))}
        facts = [f"{path} is {shown(value)}" for path, value in (self._offender | read).items()][:FACTS_IN_MESSAGE]
        if self._sought and (LAST in names_in(self._rule.require) or not facts or None in self._read.values()):
            facts.append(f"{self._sought[0]} had {'been' if self._sought[1] else 'not been'} called")
        if "calls" in self._values:
            tools = ", ".join(dict.fromkeys(call.tool for call in reversed(self._values["calls"])))
            facts.append(f"it came after {shortened(tools, 100)}" if tools else "no tool had been called")
        return ", ".join(facts) or f"{shortened(self._rule.clause.require, 160)} does not hold"


def _quotable(node: ast.AST, names: set[str]) -> dict[ast.AST, str]:
    """The paths to quote in a message: those that use only these names. A loop variable has no single value."""
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        # Shortens last(...).result.status to result.status.
        return {node: ast.unparse(node).rpartition(").")[2]} if names_in(node) <= names else {}
    parts = () if _is_last(node) else ast.iter_child_nodes(node)
    return {inner: path for part in parts for inner, path in _quotable(part, names).items()}


def _conditions_on_items(tree: ast.AST) -> Iterator[tuple[ast.AST, dict[ast.AST, str]]]:
    """The condition of each `all(... for ...)`, with the paths in it that begin with the loop's variable."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("all"), [ast.GeneratorExp(condition, loops) | ast.ListComp(condition, loops)]):
                yield condition, _quotable(condition, {name for loop in loops for name in names_in(loop.target)})


def _same(given: Any, wanted: Any) -> bool:
    """5 equals "5", since models and query strings give ids either way."""
    return str(given) == str(wanted) if {type(given), type(wanted)} == {int, str} else bool(given == wanted)


def _reading_numerals(apply: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Compares "5000" with a number as 5000, since a tool would read it so."""

    def read(value: Any, other: Any) -> Any:
        with suppress(ValueError):
            if isinstance(value, str) and type(other) in (int, float):
                return float(value)
        return value

    return lambda left, right: apply(read(left, right), read(right, left))


def fields_of_calls(tree: ast.AST) -> Iterator[ast.Attribute]:
    """The nodes that read a field of `last(...)`, or of an item of `calls`."""
    loops = (node for node in ast.walk(tree) if isinstance(node, ast.comprehension))
    items = {ast.unparse(loop.target) for loop in loops if ast.unparse(loop.iter) == "calls"}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and (ast.unparse(node.value) in items or _is_last(node.value)):
            yield node


def _is_last(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) == LAST


def _fields_named(tree: ast.AST) -> Iterator[str]:
    """Any text may be a field's name, as in `args["to"]` or `"to" in args`."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=name) | ast.Constant(str(name)) | ast.keyword(str(name)):
                yield name


def _tools_named(tree: ast.AST) -> Iterator[str]:
    """The tools that the expression looks for among earlier calls."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and _is_last(node):
            yield from _texts(node.args[0])
        elif isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            ends = (side.elt if isinstance(side, ast.ListComp | ast.GeneratorExp) else side for side in sides)
            if any(isinstance(end, ast.Attribute) and end.attr == "tool" for end in ends):
                for side in sides:
                    yield from _texts(side)


def _texts(node: ast.AST) -> Iterator[str]:
    for item in node.elts if isinstance(node, ast.List | ast.Tuple) else [node]:
        if isinstance(item, ast.Constant) and isinstance(item.value, str):
            yield item.value
