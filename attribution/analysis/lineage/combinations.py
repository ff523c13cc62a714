"""Serialises a turn's versions and those of its upstream turns, as texts that repeat between runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import islice
from operator import attrgetter

from attribution.analysis.model import Turn, Versions
from ingest.json_text import from_json, json_text

DIMENSIONS = tuple(field.name for field in fields(Versions))
UNKNOWN_COMBINATION = json_text([""] * len(DIMENSIONS))
MAX_UPSTREAM = 8
MAX_FEEDERS = 4
MAX_REMEMBERED_SHAPES, MAX_REMEMBERED_TURNS = 512, 24

Combination = tuple[str, ...]  # A version for each of `DIMENSIONS`, empty where unknown.
combination_of = attrgetter(*DIMENSIONS)
_remembered: dict[tuple[object, ...], list[tuple[str, str]]] = {}


@dataclass(frozen=True, slots=True)
class Upstream:
    worker: str
    feeds: bool  # Its work came directly before the turn's.
    combination: Combination


def known_versions(combination: Combination) -> dict[str, str]:
    return {dimension: version for dimension, version in zip(DIMENSIONS, combination, strict=True) if version}


def dimension_title(dimension: str) -> str:
    return dimension.removesuffix("_version").removeprefix("business_")


def lineage_texts(turns: list[Turn]) -> list[tuple[str, str]]:
    """Each turn's combination and upstream. Cached by the run's shape, which most runs repeat."""
    if len(turns) > MAX_REMEMBERED_TURNS:
        return list(_texts(turns))
    times = [time for turn in turns for time in (turn.span.start_ns, turn.span.end_ns)]
    places = {turn: place for place, turn in enumerate(turns)}
    shape = (
        *map(sorted(times).index, times),
        *[
            (turn.agent, combination_of(turn.versions), turn.dispatcher and places.get(turn.dispatcher, -1))
            for turn in turns
        ],
    )
    if (texts := _remembered.get(shape)) is None:
        if len(_remembered) >= MAX_REMEMBERED_SHAPES:
            _remembered.clear()
        texts = _remembered[shape] = list(_texts(turns))
    return texts


def _texts(turns: list[Turn]) -> Iterator[tuple[str, str]]:
    """A turn's upstream is the turns that finished before it, its dispatcher, and those it dispatched."""
    combinations = {turn: combination_of(turn.versions) for turn in turns}
    called: dict[Turn | None, list[Turn]] = defaultdict(list)
    for turn in turns:
        called[turn.dispatcher].append(turn)
    unfinished = sorted(turns, key=lambda turn: -turn.span.end_ns)
    finished: dict[str, Turn] = {}  # Each agent's last turn, in the order they ended.
    for turn in turns:
        while unfinished and unfinished[-1].span.end_ns <= turn.span.start_ns:
            done = unfinished.pop()
            finished.pop(done.agent, None)
            finished[done.agent] = done
        earlier = [other for other in islice(reversed(finished.values()), MAX_UPSTREAM) if other is not turn]
        dispatcher = [turn.dispatcher] if turn.dispatcher else []
        feeders = list(islice(_frontier(earlier), MAX_FEEDERS)) or dispatcher
        upstream: dict[str, tuple[str, bool, Combination]] = {}
        for other in (*feeders, *dispatcher, *earlier, *called.get(turn, ())):
            if other.agent != turn.agent and len(upstream) < MAX_UPSTREAM and other in combinations:
                upstream.setdefault(other.agent, (other.agent, other in feeders, combinations[other]))
        yield json_text(combinations[turn]), json_text(sorted(upstream.values()))


def _frontier(latest_first: Iterable[Turn]) -> Iterator[Turn]:
    """The turns that no other turn started after."""
    last_start = 0
    for turn in latest_first:
        if turn.span.end_ns <= last_start:
            return
        last_start = max(last_start, turn.span.start_ns)
        yield turn


@lru_cache(maxsize=4096)
def read_combination(text: str) -> Combination:
    return _padded(from_json(text))


@lru_cache(maxsize=4096)
def read_upstream(text: str) -> tuple[Upstream, ...]:
    return tuple(Upstream(worker, feeds, _padded(versions)) for worker, feeds, versions in from_json(text))


def _padded(versions: list[str]) -> Combination:
    """The first release stored fewer dimensions."""
    return (*versions, *[""] * (len(DIMENSIONS) - len(versions)))
