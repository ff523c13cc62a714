"""Checks a count in an answer against the rows that a tool returned."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

from attribution.analysis.calls import answering_step, calls_of
from attribution.analysis.dialects.values import parsed
from attribution.analysis.excerpts import cite, excerpt
from attribution.analysis.findings import SHOWN, Finding
from attribution.analysis.model import Run, Step, Turn
from attribution.analysis.text.dates import MONTHS
from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.statements import is_asserted, without_adverbs
from attribution.analysis.text.stems import stems
from attribution.analysis.text.values import extract_values
from attribution.analysis.text.words import sentences, words

_NUMBERS = {word: number for word, number in EVERY_LANGUAGE.numbered("numbers").items() if number > 2} | {"two": 2}
_COUNT = re.compile(rf"\b(?<![\w$€£#.,/-])(\d{{1,3}}|{'|'.join(_NUMBERS)})\** ((?:[\w-]+\** ){{0,3}}?[\w-]{{3,}}s)\b")
_READ_CHARS, _LONGEST_RESULT, _MOST_CALLS, _MOST_TURNS, _MOST_FIELDS = 2_000, 200_000, 12, 40, 24


class _Rows(NamedTuple):
    call: Step
    names: set[str]  # Stems of the words that may name these rows.
    rows: list[dict[str, Any]]  # Each flattened.


def miscounts(run: Run) -> Iterator[Finding]:
    for turn in run.turns[-_MOST_TURNS:]:
        calls = [call for call in calls_of(turn) if call.output and call.error is None] if turn.output else []
        if 0 < len(calls) <= _MOST_CALLS and any(_may_hold_rows(call.output or "") for call in calls):
            for match in sentences((turn.output or "")[:_READ_CHARS]):
                if (count := _COUNT.search(match[0])) and (found := _judge(run, turn, calls, count)):
                    yield found
                    break


def _may_hold_rows(result: str) -> bool:
    return result[0] in "{[" and len(result) < _LONGEST_RESULT and (result[0] == "[" or "[" in result or "}," in result)


def _tables(call: Step) -> Iterator[_Rows]:
    result = parsed(call.output)
    held = [("", result)]
    if isinstance(result, dict):
        held = [
            *result.items(),
            *(item for value in result.values() if isinstance(value, dict) for item in value.items()),
        ]
    for key, value in held:
        rows = list(value.values()) if isinstance(value, dict) else value
        if (
            isinstance(rows, list)
            and len(rows) > 1
            and (isinstance(value, list) or all(isinstance(row, dict) for row in rows))
        ):
            names = (
                stems(key)
                if key and not EVERY_LANGUAGE["rows"](key)
                else stems(f"{key} {call.name} {call.arguments or ''}")
            )
            yield _Rows(call, set(names), [_flattened(row) for row in rows])


def _flattened(row: Any) -> dict[str, Any]:
    fields = row.items() if isinstance(row, dict) else [("", row)]
    inner = (item for _, value in fields if isinstance(value, dict) for item in value.items())
    return {key: value for key, value in (*fields, *inner) if not isinstance(value, dict | list)}


def _judge(run: Run, turn: Turn, calls: list[Step], count: re.Match[str]) -> Finding | None:
    claim, stated, described = count.string, _NUMBERS.get(count[1]) or int(count[1]), count[2]
    opening, noun = without_adverbs(claim[: count.start()], EVERY_LANGUAGE), words(described)[-1]
    if (words(opening) and not EVERY_LANGUAGE["counted"].ends(opening)) or not is_asserted(
        claim, count.end(), EVERY_LANGUAGE
    ):
        return None
    tables = [table for call in calls if _may_hold_rows(call.output or "") for table in _tables(call)]
    meant = [table for table in tables if table.names.intersection(stems(noun))]
    meant = meant or (tables[-1:] if EVERY_LANGUAGE["rows"](noun) and tables and tables[-1].call is calls[-1] else [])
    if len(meant) != 1 or any(
        _states(text, stated) for text in (turn.input, run.request, *(call.output for call in calls))
    ):
        return None
    table = meant[0]
    kept, marks = _rows_described(table.rows, claim)
    if stated == len(kept) or not len(kept) / 2 - 1 <= stated <= 2 * len(table.rows) + 1:
        return None
    is_denied = EVERY_LANGUAGE["denial"](claim)
    if marks and stated in _counts_named(table.rows, claim, is_denied):
        return None
    is_explained = any(stated in _possible_counts(other.rows) for other in tables)
    if is_explained and not (marks and stated == len(table.rows)):
        return None
    asked = f"{turn.input or ''} {run.request or ''}".lower()
    is_plain = (stated > len(table.rows) or "how many" in asked) and not _is_narrowed(count, table, marks)
    rows = f"{len(kept)} such rows of {len(table.rows)}" if marks and not is_denied else f"{len(table.rows)} rows"
    step = answering_step(turn)
    reason = f"{turn.agent} counted {excerpt(count[0].replace('*', ''), 60)}, though {table.call.name} returned {rows}."
    evidence = [
        cite(table.call.span.span_id, f"{table.call.name} returned {rows}", table.call.output or ""),
        cite((step or turn).span.span_id, f"{turn.agent} said", claim, *count.span(1)),
    ]
    return Finding(
        turn, step, "miscount", reason, evidence, {SHOWN: is_plain and not is_explained}, field=table.call.name
    )


def _states(text: str | None, count: int) -> bool:
    """Whether the number appears on its own in the text, as a total or a quantity would."""
    return bool(re.search(rf"(?<![\w.:/-]){count}(?![\w:/-]|\.\d)", text or ""))


def _rows_described(rows: list[dict[str, Any]], claim: str) -> tuple[list[dict[str, Any]], set[str]]:
    """The rows with every flag or category that the claim names, and the stems of those names."""
    said, marks = set(stems(claim)), set[str]()
    for field in list(rows[0])[:_MOST_FIELDS]:
        for value, named in _values_named(rows, field, said):
            rows, marks = [row for row in rows if row.get(field) == value], marks | named
            break
    return rows, marks


def _values_named(rows: list[dict[str, Any]], field: str, said: set[str]) -> Iterator[tuple[Any, set[str]]]:
    for value in dict.fromkeys(row.get(field) for row in rows):
        named = set(stems(field if value is True else value if isinstance(value, str) else ""))
        if named and named <= said:
            yield value, named


def _counts_named(rows: list[dict[str, Any]], claim: str, is_denied: bool) -> set[int]:
    """Counts the rows that are "open or lost". A denial may apply to any field named, so every reading is allowed.

    These are not among `_possible_counts`, where the complement of one row would excuse every count that is one short.
    """
    said = set(stems(claim))
    named = {field: dict(_values_named(rows, field, said)) for field in list(rows[0])[:_MOST_FIELDS]}
    groups = Counter(tuple(row.get(field) in values for field, values in named.items() if values) for row in rows)
    return {count for has, count in groups.items() if is_denied or all(has)}


def _possible_counts(rows: list[dict[str, Any]]) -> set[int]:
    """Counts that the rows could justify: all rows, groups by one or two fields, distinct values and column sums."""
    fields, counts = list(rows[0])[:_MOST_FIELDS], {len(rows)}
    for chosen in (*combinations(fields, 1), *combinations(fields, 2)):
        groups = Counter(tuple(row.get(field) for field in chosen) for row in rows)
        counts.update(groups.values())
        if len(chosen) == 1:
            counts.add(len(groups))
            counts.add(sum(value for row in rows if type(value := row.get(chosen[0])) is int))
    return counts


def _is_narrowed(count: re.Match[str], table: _Rows, marks: set[str]) -> bool:
    """Whether the sentence may count only some rows, by a condition that their fields do not show."""
    rest = count.string[count.end() :]
    if EVERY_LANGUAGE["narrowing"](rest) or extract_values(rest) or not MONTHS.keys().isdisjoint(words(rest)):
        return True
    known = {*marks, *table.names, *stems((table.call.output or "")[:_READ_CHARS]), *stems("total")}
    following = "" if words(rest)[:1] in (["in"], ["on"], ["at"]) else rest.partition(":")[0]
    return not known.issuperset(stems(f"{count[2].rpartition(' ')[0]} {following}"))
