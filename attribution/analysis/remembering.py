"""Keeps what has been worked out, for when it is asked for again."""

from collections.abc import Callable, Sized
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Text = TypeVar("Text", bound=Sized)
_BYTES_AN_ENTRY = 200


class lazy(Generic[T]):  # noqa: N801
    """As `functools.cached_property`, which in Python 3.11 takes a lock that costs more than most reads here."""

    def __init__(self, read: Callable[[Any], T]) -> None:
        self._read, self._name = read, read.__name__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        found = self._read(instance)
        setattr(instance, self._name, found)
        return found


class Remembered(dict[Text, T]):
    """What `read` gave for each text. Unlike `lru_cache`, it is bounded by their size, and starts again when full."""

    def __init__(self, read: Callable[[Text], T], most_bytes: int) -> None:
        self._read, self._most, self._size = read, most_bytes, 0

    def __missing__(self, text: Text) -> T:
        found, size = self._read(text), len(text) + _BYTES_AN_ENTRY
        if self._size + size > self._most:
            self.clear()
            self._size = 0
        if size <= self._most:
            self[text] = found
            self._size += size
        return found
