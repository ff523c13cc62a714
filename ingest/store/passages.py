"""Writes each passage once, reads passages back, and sweeps away those that no record names.

A writer leaves out what it has written before, so a sweep could take a passage just as a new record names it. Hence a
sweep first takes the next number, then looks for unnamed passages, and removes only rows with an earlier number. And a
writer asks for the number again after its records are in: either the sweep saw them, or the passages are written anew.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from ingest.store.client import ClickHouse
from ingest.store.prompts import KEY_BYTES

Place = tuple[int, bytes]  # An hour and a key.
Contents = Mapping[int, Mapping[Place, bytes]]  # For each project.

COLUMNS = ("project_id", "hour", "key", "content", "sweep")
OF_PROJECT = "project_id = {project:UInt32}"
KEYS = f"Array(FixedString({KEY_BYTES}))"
KEYS_OF_RECORD = f"reinterpret(passage_keys, '{KEYS}')"
KEYS_A_READ = 100_000
# About 20 MB. Beyond it the writer starts again, and merges drop the copies.
MOST_REMEMBERED = 100_000

_decode = msgspec.json.Decoder(str).decode


def hour_of(minute: int) -> int:
    return minute // 3600 * 3600


class PassageWriter:
    """For one thread at a time."""

    def __init__(self, clickhouse: ClickHouse) -> None:
        self._clickhouse = clickhouse
        self._written: dict[tuple[int, int], set[Place]] = {}  # By project and sweep.

    def write(self, contents: Contents, **settings: int) -> None:
        """Call it before the records are inserted, and again after."""
        if not contents:
            return
        if sum(map(len, self._written.values())) > MOST_REMEMBERED:
            self._written.clear()
        sweeps = last_sweeps(self._clickhouse)
        rows: list[tuple[Any, ...]] = []
        for project_id, by_place in contents.items():
            sweep = sweeps.get(project_id, 0)
            written = self._written.setdefault((project_id, sweep), set())
            rows += [(project_id, *place, by_place[place], sweep) for place in by_place.keys() - written]
        self._clickhouse.insert("passages", COLUMNS, rows, **settings)
        for project_id, hour, key, _, sweep in rows:
            self._written[project_id, sweep].add((hour, key))


def last_sweeps(clickhouse: ClickHouse) -> dict[int, int]:
    rows = clickhouse.poll("sweeps", "SELECT project_id, max(sweep) FROM sweeps GROUP BY project_id")
    return {row[0]: row[1] for row in rows}


def begin_sweep(clickhouse: ClickHouse, project_id: int) -> int:
    """Gives its number. Only one sweep of a project may run at a time."""
    sweep = last_sweeps(clickhouse).get(project_id, 0) + 1
    clickhouse.insert("sweeps", ("project_id", "sweep"), [(project_id, sweep)])
    return sweep


def unnamed_rows(clickhouse: ClickHouse, project_id: int, hour: int) -> list[int]:
    """The `row_id` of each of that hour's passages that no record names."""
    rows = clickhouse.rows(
        f"""SELECT row_id FROM passages WHERE {OF_PROJECT} AND hour = {{hour:DateTime}} AND key NOT IN (
            SELECT arrayJoin({KEYS_OF_RECORD}) FROM records
            WHERE {OF_PROJECT} AND minute >= {{hour:DateTime}} AND minute < {{hour:DateTime}} + 3600
        )""",
        {"project": project_id, "hour": hour},
    )
    return [row_id for (row_id,) in rows]


def read_passages(clickhouse: ClickHouse, project_id: int, hours: list[int], keys: list[bytes]) -> dict[bytes, str]:
    found: dict[bytes, str] = {}
    for start in range(0, len(keys), KEYS_A_READ):
        for block_keys, contents in clickhouse.column_blocks(
            f"""SELECT key, content FROM passages WHERE {OF_PROJECT} AND hour IN {{hours:Array(DateTime)}}
            AND key IN reinterpret(unhex({{keys:Array(String)}}[1]), '{KEYS}')
            SETTINGS use_skip_indexes = 0, max_threads = 1""",
            # One text is parsed faster than many. It stands in a list because only those may be long.
            {"project": project_id, "hours": hours, "keys": [b"".join(keys[start : start + KEYS_A_READ]).hex()]},
            as_bytes=("key", "content"),
        ):
            found.update(zip(block_keys, map(_decode, contents), strict=True))
    return found
