"""What is wrong with the conduct clauses of a contract file, beyond their shape."""

import ast
import keyword
from collections.abc import Iterator
from typing import Any

from attribution.analysis.contracts.conduct import LAST, NAMES, fields_of_calls
from attribution.analysis.contracts.expressions import CONSTANTS, FUNCTIONS, expression_fault, names_in, parse
from attribution.analysis.contracts.history import CALL_FIELDS
from attribution.analysis.contracts.problems import Fault, Path, suggestion

MAX_GIVEN = 20
MAX_TOOLS = 100
_TAKEN = {*NAMES, LAST, *CONSTANTS, *FUNCTIONS}
_HINT = "There are args, request, calls and the names in given. Put text in quotes."


def conduct_faults(conduct: Any, path: Path) -> Iterator[Fault]:
    """`conduct` is the raw value from the file, of any shape."""
    entries = (
        [((*path, index), one) for index, one in enumerate(conduct)] if isinstance(conduct, list) else [(path, conduct)]
    )
    names: set[str] = set()
    for at, clause in entries:
        if not isinstance(clause, dict):
            continue
        if (name := str(clause.get("name") or "").strip()) and name in names:
            yield (*at, "name"), "Another conduct clause has this name."
        names.add(name)
        if isinstance(tools := clause.get("tool"), list) and not 0 < len(tools) <= MAX_TOOLS:
            yield (*at, "tool"), f"Must name from 1 to {MAX_TOOLS} tools."
        yield from _expression_faults(clause, at)


def _expression_faults(clause: dict[str, Any], path: Path) -> Iterator[Fault]:
    given = clause["given"] if isinstance(clause.get("given"), dict) else {}
    if len(given) > MAX_GIVEN:
        yield (*path, "given"), f"Has more than {MAX_GIVEN} entries."
        return
    known = list(NAMES)
    for name, expression in given.items():
        if not str(name).isidentifier() or keyword.iskeyword(name) or name in _TAKEN:
            yield (*path, "given", name), "Must be a name of letters, digits and underscores that means nothing else."
        elif fault := _fault(expression, known):
            yield (*path, "given", name), fault
        known.append(str(name))
    if fault := _fault(require := clause.get("require"), known):
        yield (*path, "require"), fault
    elif isinstance(require, str | int | float) and names_in(parse(str(require))).isdisjoint([*known, LAST]):
        yield (*path, "require"), "Says nothing about the call. To forbid a tool, leave it out of allowed_tools."


def _fault(expression: Any, names: list[str]) -> str:
    """Ignores a value of the wrong type, which `Shaper` reports."""
    if not isinstance(expression, str | int | float):
        return ""
    if fault := expression_fault(str(expression), names, _HINT, with_keywords=[LAST]):
        return fault
    tree = parse(str(expression))
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == LAST and len(node.args) != 1:
            return 'last takes a tool or a list of tools, then named arguments: last("get_order", id=args.id).'
    for node in fields_of_calls(tree):
        if node.attr not in CALL_FIELDS:
            hint = suggestion(node.attr, CALL_FIELDS) or f" Write .result.{node.attr} or .args.{node.attr}."
            return f"A call has no {node.attr}, only {', '.join(CALL_FIELDS)}.{hint}"
    return ""
