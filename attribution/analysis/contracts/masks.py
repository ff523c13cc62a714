"""Whether an operation on masked values could have had another result on the real ones."""

from collections.abc import Callable
from typing import Any

from attribution.analysis.contracts.payloads import is_masked
from ingest.masking.masker import MASK


class MaskedError(Exception):
    """The result depends on what a mask hides."""


def may_equal(left: Any, right: Any) -> bool:
    """Equal values get equal masks, so of two that differ as stored, only a mask on one side leaves doubt."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(may_equal(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(may_equal, left, right))
    if left == right:
        return True
    if not isinstance(left, str) or not MASK.search(left):
        left, right = right, left
    if not isinstance(left, str) or type(right) not in (str, int, float):
        return False
    shown, other = MASK.split(left), str(right)
    if len(shown) == 1 or MASK.search(other):
        return False
    return len(other) > sum(map(len, shown)) and other.startswith(shown[0]) and other.endswith(shown[-1])


def may_contain(item: Any, collection: Any) -> bool:
    """Of an item that is not in the collection as stored."""
    if isinstance(collection, str):
        return bool(MASK.search(item)) != bool(MASK.search(collection))
    return any(may_equal(item, member) for member in collection)


def may_start(text: str, start: Any) -> bool:
    shown = MASK.split(text)
    return len(shown) > 1 and (not isinstance(start, str) or start.startswith(shown[0]))


def may_end(text: str, end: Any) -> bool:
    shown = MASK.split(text)
    return len(shown) > 1 and (not isinstance(end, str) or end.endswith(shown[-1]))


def doubting(apply: Callable[..., Any], unsure: bool, may_differ: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    """The operation, but raising MaskedError where it gives `unsure` and the real values might not."""

    def checked(left: Any, right: Any, *rest: Any) -> Any:
        if (result := apply(_blanked(left, right), _blanked(right, left), *rest)) is unsure and may_differ(left, right):
            raise MaskedError
        return result

    return checked


def _blanked(text: Any, other: Any) -> Any:
    """Without the letters of its masks, in which plain text could be found by chance."""
    is_plain = isinstance(other, str) and not MASK.search(other)
    return MASK.sub("\0", text) if is_plain and isinstance(text, str) else text


def ordering(apply: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def checked(left: Any, right: Any) -> Any:
        if isinstance(left, str) and isinstance(right, str) and left != right and is_masked([left, right]):
            raise MaskedError
        return apply(left, right)

    return checked


class _AtLeast:
    """A length that is known only to be more than smaller numbers. Any other use of it raises."""

    def __init__(self, least: int) -> None:
        self._least = least

    def _is_more(self, other: object) -> bool:
        if isinstance(other, int | float) and other < self._least:
            return True
        raise MaskedError

    def _is_less_or_equal(self, other: object) -> bool:
        return not self._is_more(other)

    __gt__ = __ge__ = __ne__ = _is_more
    __lt__ = __le__ = __eq__ = _is_less_or_equal


def least_length(text: str) -> int:
    """A mask stands for at least one character."""
    return len(MASK.sub("?", text))


def length(value: Any) -> int | _AtLeast:
    return _AtLeast(least_length(value)) if isinstance(value, str) and MASK.search(value) else len(value)
