"""Writes each passage once, reads passages back, and sweeps away those that no record refers to.

A writer skips passages that it wrote before, so a sweep could delete one just as a new record refers to it. To prevent
that, a sweep takes the next number first and deletes only rows with an earlier one. A writer reads the number again
after inserting its records, and rewrites their passages if it changed.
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
KEYS_PER_READ = 100_000
# About 20 MB. Past this, the writer forgets what it wrote, and merges drop the duplicates.
MOST_REMEMBERED = 100_000

_decode = msgspec.json.Decoder(str).decode


def hour_of(minute: int) -> int:
    return minute // 3600 * 3600


class PassageWriter:
    """Not thread-safe."""

    def __init__(self, clickhouse: ClickHouse) -> None:
        self._clickhouse = clickhouse
        self._written: dict[tuple[int, int], set[Place]] = {}  # By project and sweep.

    def write(self, contents: Contents, **settings: int) -> None:
        """Call this before inserting the records, and again after."""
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
    """Returns the new sweep's number. Only one sweep of a project may run at a time."""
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
    for start in range(0, len(keys), KEYS_PER_READ):
        for block_keys, contents in clickhouse.column_blocks(
            f"""SELECT key, content FROM passages WHERE {OF_PROJECT} AND hour IN {{hours:Array(DateTime)}}
            AND key IN reinterpret(unhex({{keys:Array(String)}}[1]), '{KEYS}')
            SETTINGS use_skip_indexes = 0, max_threads = 1""",
            # One string parses faster than many. It is wrapped in a list because only lists may exceed 128 KiB.
            {"project": project_id, "hours": hours, "keys": [b"".join(keys[start : start + KEYS_PER_READ]).hex()]},
            as_bytes=("key", "content"),
        ):
            found.update(zip(block_keys, map(_decode, contents), strict=True))
    return found
