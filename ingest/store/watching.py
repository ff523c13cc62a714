"""Notes what some work read from ClickHouse, so that it can be told later whether the work would come out the same."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

Parameters = Mapping[str, Any] | None
Rows = Sequence[Sequence[Any]]


@dataclass(slots=True)
class Watch:
    before_reading: Callable[[int], object]  # Is told the bytes of records that are about to be read, and may wait.
    answers: list[tuple[str, Parameters, int]] = field(default_factory=list)

    def note(self, sql: str, parameters: Parameters, rows: Rows) -> None:
        self.answers.append((sql, parameters, _mark(rows)))


def still_hold(answers: list[tuple[str, Parameters, int]], ask: Callable[[str, Parameters], Rows]) -> bool:
    """An empty answer counts like any other, so a trace that has only now joined a run is noticed too."""
    return all(_mark(ask(sql, parameters)) == mark for sql, parameters, mark in answers)


current: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watching(before_reading: Callable[[int], object]) -> Iterator[Watch]:
    token = current.set(watch := Watch(before_reading))
    try:
        yield watch
    finally:
        current.reset(token)


def _mark(rows: Rows) -> int:
    return hash(frozenset(map(repr, rows)))
