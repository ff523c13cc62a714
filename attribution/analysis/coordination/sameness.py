"""Whether two agents said the same thing, and whether a text repeats a value."""

import math
from typing import Any

from attribution.analysis.dialects.values import equal, text
from attribution.analysis.remembering import lazy
from attribution.analysis.text.matching import same_value
from attribution.analysis.text.stems import stems
from attribution.analysis.text.values import Value, extract_values, squeeze

MOST_SCANNED = 20_000
_LONGEST_VALUE = 200


def written(value: Any) -> str:
    return text(value) or ""


def agree(left: Any, right: Any) -> bool:
    """1200 agrees with "1,200 units", and "Berlin" with "berlin". Two plain numbers must be equal."""
    if isinstance(left, int | float) and isinstance(right, int | float):
        return left == right or (max(abs(left), abs(right)) < 1e15 and math.isclose(left, right))
    if equal(left, right):
        return True
    if isinstance(left, list) and isinstance(right, list):
        return sorted(map(written, left)) == sorted(map(written, right))
    one, other = written(left), written(right)
    ones, others = extract_values(one[:_LONGEST_VALUE]), extract_values(other[:_LONGEST_VALUE])
    if not ones or len(ones) != len(others) or isinstance(left, dict):
        return squeeze(one) == squeeze(other)
    pairs = zip(ones, others, strict=True)
    return one.startswith("-") == other.startswith("-") and all(same_value(a, b) or same_value(b, a) for a, b in pairs)


class Passage:
    """A text that is searched for several values."""

    def __init__(self, *parts: str | None) -> None:
        self.text = "\n".join(part[:MOST_SCANNED] for part in parts if part)[: 5 * MOST_SCANNED]
        self.folded = self.text.casefold()
        self._values: list[Value] | None = None

    @lazy
    def stems(self) -> frozenset[str]:
        return frozenset(stems(self.text))

    def has(self, value: Value) -> bool:
        if self._values is None:
            self._values = list({found.text: found for found in extract_values(self.text)}.values())
        return any(same_value(found, value) for found in self._values)

    def repeats(self, stated: str) -> bool:
        values = extract_values(stated[:_LONGEST_VALUE])
        return all(map(self.has, values)) if values else bool(stated) and stated.casefold() in self.folded
