"""Readers of one run share its analysis, for as long as the store and the rules would give the same one."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Condition, Lock
from weakref import WeakValueDictionary

from cachetools import TTLCache

from attribution.analysis.findings import Analysis
from attribution.analysis.rules import Rules
from attribution.trace_store import clickhouse
from ingest.store.errors import Overloaded
from ingest.store.watching import Parameters, still_hold, watching

# All sizes are of records as stored. Decoded and analysed, they take about three times as much.
KEPT_BYTES = 128 * 2**20
KEPT_SECONDS = 120
IN_FLIGHT_BYTES = 64 * 2**20
# A run this small never waits for room. There are too few threads for such runs to add up.
SMALL_BYTES = 2 * 2**20
LEAST_BYTES = 2**17
WAIT_SECONDS = 60
BUSY = "Other large runs are being analysed."


@dataclass(frozen=True)
class _Loaded:
    analysis: Analysis | None
    rules: Rules
    answers: list[tuple[str, Parameters, int]]
    size: int
    began: float


@dataclass
class _Queue:
    """Those who want one trace now. It keeps their result, however large, until the last of them has it."""

    turn: Lock = field(default_factory=Lock)
    latest: _Loaded | None = None


class _Room:
    def __init__(self) -> None:
        self._held: dict[object, int] = {}
        self._freed = Condition()

    @contextmanager
    def share(self) -> Iterator[Callable[[int], int]]:
        """Gives a function that waits for room, and returns the total held. The oldest large holder never waits."""
        holder, total = object(), 0

        def fits() -> bool:
            others = sum(size for other, size in self._held.items() if other is not holder)
            return next(iter(self._held), holder) is holder or others + total <= IN_FLIGHT_BYTES

        def claim(size: int) -> int:
            nonlocal total
            if (total := total + size) > SMALL_BYTES and size:
                with self._freed:
                    if not self._freed.wait_for(fits, WAIT_SECONDS):
                        raise Overloaded(BUSY)
                    self._held[holder] = total
            return total

        try:
            yield claim
        finally:
            with self._freed:
                self._held.pop(holder, None)
                self._freed.notify_all()


_room = _Room()
_lock = Lock()
_queues = WeakValueDictionary[tuple[int, str], _Queue]()
# By run. A run larger than the whole is kept alone.
_kept: TTLCache[tuple[int, str], _Loaded] = TTLCache(
    KEPT_BYTES, KEPT_SECONDS, getsizeof=lambda loaded: min(max(loaded.size, LEAST_BYTES), KEPT_BYTES)
)
_by_trace = WeakValueDictionary[tuple[int, str], _Loaded]()


def shared_analysis(
    project_id: int, trace_id: str, rules: Rules, load: Callable[[], Analysis | None]
) -> Analysis | None:
    """`load` must depend only on the rules and on what it reads from ClickHouse. Nobody may change its result."""
    asked_at = time.monotonic()
    with _lock:
        queue = _queues.setdefault((project_id, trace_id), _Queue())
    with queue.turn:
        loaded = queue.latest or _find(project_id, trace_id)
        if not (loaded and _is_current(loaded, rules, asked_at)):
            if loaded:
                _forget(project_id, loaded)
            loaded = queue.latest = None
            loaded = _load(rules, load)
        queue.latest = loaded
        if loaded.analysis:
            with _lock:
                _kept[project_id, loaded.analysis.run.run_id] = loaded
                _by_trace.update(((project_id, member), loaded) for member in loaded.analysis.run.trace_ids)
        return loaded.analysis


def forget_unused() -> None:
    with _lock:
        _kept.expire()


def _find(project_id: int, trace_id: str) -> _Loaded | None:
    with _lock:
        _kept.expire()
        return _by_trace.get((project_id, trace_id))


def _forget(project_id: int, loaded: _Loaded) -> None:
    if loaded.analysis:
        with _lock:
            _kept.pop((project_id, loaded.analysis.run.run_id), None)


def _is_current(loaded: _Loaded, rules: Rules, asked_at: float) -> bool:
    """One that began after the request has all that was acknowledged before it, however fast the run grows."""
    return loaded.rules == rules and (loaded.began > asked_at or still_hold(loaded.answers, clickhouse().rows))


def _load(rules: Rules, load: Callable[[], Analysis | None]) -> _Loaded:
    began = time.monotonic()
    with _room.share() as claim, watching(claim) as watch:
        return _Loaded(load(), rules, watch.answers, claim(0), began)
