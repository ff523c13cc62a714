"""Compares an answer with what is expected of it: fields for JSON, and statements for prose."""

import math
from collections.abc import Iterator
from typing import Any

from attribution.analysis.contracts.masks import may_equal
from attribution.analysis.contracts.payloads import is_masked, payload
from attribution.analysis.contracts.problems import Path, dotted, shown
from attribution.analysis.excerpts import excerpt
from attribution.analysis.guards.matching import is_negated, place_said, statements
from attribution.analysis.text.matching import same_value
from attribution.analysis.text.stems import stems
from attribution.analysis.text.values import Value, extract_values
from attribution.analysis.text.words import words
from ingest.json_text import json_or_text

MAX_EXPECTED_CHARS = 4000


def unmet(expected: str, output: str, may_be_masked: bool = False) -> Iterator[str]:
    """In prose, each line must be said, in any of the wordings that | divides."""
    if isinstance(wanted := json_or_text(expected), dict | list):
        answer = payload(output, {"properties": wanted} if isinstance(wanted, dict) else {"type": "array"})
        yield from differences(wanted, answer, who="the case expects", may_be_masked=may_be_masked)
        return
    values = extract_values(output) if expected.strip() else []
    for line in expected.splitlines():
        wordings = [wording.strip() for wording in line.split("|") if wording.strip()]
        # Masks hide numbers, codes and addresses, not plain words.
        if may_be_masked and is_masked(output) and ("@" in line or extract_values(line)):
            continue
        if wordings and not any(_is_said(wording, output, values) for wording in wordings):
            yield f"the answer does not say “{excerpt(line.strip())}”"


def _is_said(wording: str, output: str, values: list[Value]) -> bool:
    """Whether the output has the wording's values, in any spelling, and each of its clauses with the same negation."""
    wanted, rest = extract_values(wording), wording
    if not all(any(same_value(value, said) for said in values) for value in wanted):
        return False
    for value in wanted:
        rest = f"{rest[: value.start]}{' ' * (value.end - value.start)}{rest[value.end :]}"
    clauses = [rest[start:end] for start, end in statements(rest) if stems(rest[start:end])]
    if not clauses and not wanted:
        # The wording has no content words, such as a bare "no", so match it word for word.
        return set(words(wording)) <= set(words(output)) if words(wording) else wording in output
    return all(place_said(clause, output) for clause in clauses)


def is_only_denied(phrase: str, text: str) -> bool:
    """Whether it occurs only negated, as "eligible" does in "It is not eligible"."""
    if is_negated(phrase) or not stems(phrase):
        return False
    return not place_said(phrase, text) and bool(place_said(f"not {phrase}", text))


def differences(
    relied_on: Any, actual: Any, path: Path = (), who: str = "the consumer relies on", may_be_masked: bool = False
) -> Iterator[str]:
    """An object may have further fields. A list must have the same items, in order."""
    if isinstance(relied_on, dict) and isinstance(actual, dict):
        for key, inner in relied_on.items():
            if key in actual:
                yield from differences(inner, actual[key], (*path, key), who, may_be_masked)
            else:
                yield f"{dotted((*path, key))} is missing, but {who} it"
    elif isinstance(relied_on, list) and isinstance(actual, list) and len(relied_on) == len(actual):
        for index, (inner, item) in enumerate(zip(relied_on, actual, strict=True)):
            yield from differences(inner, item, (*path, index), who, may_be_masked)
    elif not _equal(relied_on, actual) and not (may_be_masked and is_masked(actual) and may_equal(relied_on, actual)):
        yield f"{dotted(path) or 'the answer'} is {shown(actual)}, but {who} {shown(relied_on)}"


def _equal(left: Any, right: Any) -> bool:
    if {type(left), type(right)} in ({float}, {int, float}):
        return math.isclose(left, right, rel_tol=1e-12)
    return type(left) is type(right) and bool(left == right)
