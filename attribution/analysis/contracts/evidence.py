"""Whether a required call was made, succeeded, and backs the answer."""

import math
import re
from typing import Any

from attribution.analysis.contracts.contract import RequiredCall
from attribution.analysis.contracts.payloads import ABSENT, field_at, is_masked, leaves, payload, was_cut
from attribution.analysis.contracts.problems import shown
from attribution.analysis.contracts.work import Work
from attribution.analysis.findings import Clause, ClauseState, ViolationType
from ingest.values import shortened

# Scripts that are written without spaces count one character a word.
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+")
_NUMBER = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?|-?\d+(?:\.\d+)?")


def evidence_clauses(name: str, required: RequiredCall, work: Work, answer: Any) -> list[Clause]:
    """`answer` is the output's payload, or ABSENT."""
    call = Clause(name, ViolationType.EVIDENCE_MISSING, *_call(required.tool, work))
    if not required.fields:
        return [call]
    if call.state is ClauseState.KEPT:
        return [call, _fields(f"{name}.fields", required, work, answer)]
    return [call, Clause(f"{name}.fields", call.type, ClauseState.UNCHECKED, "There is no result to compare with.")]


def _call(tool: str, work: Work) -> tuple[ClauseState, str]:
    if work.tool_calls is None:
        return ClauseState.UNCHECKED, "Tool calls were not recorded."
    errors = [call.error for call in work.tool_calls if call.name == tool]
    if None in errors:
        return ClauseState.KEPT, ""
    if not work.ended:
        return ClauseState.UNCHECKED, "The turn has not ended."
    if not errors:
        return ClauseState.BROKEN, f"{tool} was never called"
    times = "" if len(errors) == 1 else f" all {len(errors)} times"
    return ClauseState.BROKEN, f"{tool} failed{times}: {shortened(errors[-1] or 'no reason given', 160)}"


def _fields(name: str, required: RequiredCall, work: Work, answer: Any) -> Clause:
    def clause(state: ClauseState, message: str = "", fields: tuple[str, ...] = ()) -> Clause:
        return Clause(name, ViolationType.EVIDENCE_MISSING, state, message, fields)

    if not isinstance(answer, dict | list):
        return clause(ClauseState.UNCHECKED, "The output was not recorded, or has no fields.")
    texts = [call.result for call in work.tool_calls or () if call.name == required.tool and call.error is None]
    results = [payload(text) for text in texts if text is not None and not was_cut(text)]
    unbacked = [path for path in required.fields if not any(_backs(one, path, answer) for one in results)]
    if not unbacked:
        return clause(ClauseState.KEPT)
    if len(results) < len(texts) or not work.ended:
        return clause(ClauseState.UNCHECKED, f"Not every result of {required.tool} was recorded.")
    # Tool results may be masked even in a live call, since they can come from stored spans.
    stored = answer if work.may_be_masked else None
    if not (unbacked := [path for path in unbacked if not _is_hidden(path, stored, results)]):
        return clause(ClauseState.UNCHECKED, "The value was masked.")
    reasons = [_mismatch(path, answer, required.tool, results[-1]) for path in unbacked[:3]]
    return clause(ClauseState.BROKEN, "; ".join(reasons), tuple(unbacked))


def _is_hidden(path: str, answer: Any, results: list[Any]) -> bool:
    return is_masked([field_at(answer, path), *(_named(result, path) or result for result in results)])


def _mismatch(path: str, answer: Any, tool: str, result: Any) -> str:
    stated = field_at(answer, path)
    returned = next(iter(_named(result, path)), result)
    return f"{path} is {'missing' if stated is ABSENT else shown(stated)}, but {tool} returned {shown(returned)}"


def _named(result: Any, path: str) -> list[Any]:
    """The result's values at that path or, failing that, under its last key."""
    if (value := field_at(result, path)) is not ABSENT:
        return [value]
    return [value for key, value in leaves(result) if key == path.rpartition(".")[2]]


def _backs(result: Any, path: str, answer: Any) -> bool:
    stated, named = field_at(answer, path), _named(result, path)
    if stated is ABSENT:
        return not named
    if named:
        return any(_same(stated, value) for value in named)
    # The tool calls it something else, or answers in prose.
    return states(result, stated)


def states(content: Any, stated: Any) -> bool:
    """Whether a value is anywhere in the content, even inside prose."""
    return any(_same(stated, value) or _mentions(value, stated) for _, value in leaves(content))


def _same(stated: Any, returned: Any) -> bool:
    if isinstance(stated, bool) or isinstance(returned, bool):
        return stated is returned
    if isinstance(stated, str) and isinstance(returned, str):
        return stated.strip().casefold() == returned.strip().casefold()
    if isinstance(stated, int | float) != isinstance(returned, int | float) or float in (type(stated), type(returned)):
        try:
            return math.isclose(float(stated), float(returned), rel_tol=1e-12)
        except (TypeError, ValueError, OverflowError):
            return False
    return bool(stated == returned)


def _mentions(text: Any, stated: Any) -> bool:
    if not isinstance(text, str):
        return False
    if isinstance(stated, str):
        words = " ".join(_WORD.findall(stated.casefold()))
        return bool(words) and f" {words} " in f" {' '.join(_WORD.findall(text.casefold()))} "
    return any(_same(stated, number.replace(",", "")) for number in _NUMBER.findall(text))
