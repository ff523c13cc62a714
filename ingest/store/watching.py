"""Records the ClickHouse queries behind a result, so as to check later whether the result is still current."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

Parameters = Mapping[str, Any] | None
Rows = Sequence[Sequence[Any]]


@dataclass(slots=True)
class Watch:
    before_reading: Callable[[int], object]  # Called with the bytes about to be read. May block.
    answers: list[tuple[str, Parameters, int]] = field(default_factory=list)

    def note(self, sql: str, parameters: Parameters, rows: Rows) -> None:
        self.answers.append((sql, parameters, _hash_rows(rows)))


def still_hold(answers: list[tuple[str, Parameters, int]], ask: Callable[[str, Parameters], Rows]) -> bool:
    """Whether every query still gives its answer. Empty answers count, so a trace that joins a run is noticed."""
    return all(_hash_rows(ask(sql, parameters)) == mark for sql, parameters, mark in answers)


current: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watching(before_reading: Callable[[int], object]) -> Iterator[Watch]:
    token = current.set(watch := Watch(before_reading))
    try:
        yield watch
    finally:
        current.reset(token)


def _hash_rows(rows: Rows) -> int:
    return hash(frozenset(map(repr, rows)))
