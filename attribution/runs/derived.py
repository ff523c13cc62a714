"""The tables that the digest fills. `extensions.DERIVED_TABLES` lists them.

Every such table is a ReplacingMergeTree(digested_ns, deleted) that also has `project_id`, `run_id` and
`run_started_at`. Those five columns are filled here, and rows that a run no longer gives are marked deleted here.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from attribution import extensions
from attribution.analysis.findings import Analysis
from attribution.analysis.model import Turn
from attribution.analysis.remembering import lazy
from attribution.analysis.spending import Spend, itemised
from attribution.analysis.stages import Staged
from attribution.analysis.timing import measured_ms
from attribution.trace_store import clickhouse, has_rows, of_project
from ingest.store.rows import FIRST_MINUTE

COMMON_COLUMNS = ("project_id", "run_id", "run_started_at", "digested_ns")
CLOCK_TOLERANCE_NS = 5 * 60 * 10**9
# Deletion marks use a version just below a digest's and later edits one just above, so digests need a gap.
DIGEST_GAP_NS = 1000

Row = dict[str, Any]
Tables = dict[str, tuple[tuple[str, ...], list[tuple[Any, ...]]]]  # The columns and rows, by table.


@dataclass
class DigestedRun:
    analysis: Analysis
    received_ns: int
    imported: bool

    @lazy
    def spending(self) -> dict[Turn | None, list[Spend]]:
        return itemised(self.analysis.run)

    @property
    def started_ns(self) -> int:
        return self.place(self.analysis.run.start_ns)

    def place(self, time_ns: int) -> int:
        """An implausible time becomes the time of arrival; otherwise no time range would show the row."""
        if FIRST_MINUTE * 10**9 <= time_ns <= self.received_ns + CLOCK_TOLERANCE_NS:
            return time_ns
        # The runs of an undated log arrive together. Keeping the fraction of a second keeps their order.
        return self.received_ns + (time_ns % 10**9 if measured_ms(self.analysis.run) is None else 0)


RowsOfRun = Callable[[DigestedRun], Iterable[Row]]


@cache
def derived_tables() -> dict[str, RowsOfRun]:
    """All the rows that one function gives have the same keys, in the same order."""
    return {table: extensions.extension(name) for table, name in extensions.DERIVED_TABLES.items()}


def rows_of_run(run: DigestedRun) -> Staged[Tables]:
    """Rows become tuples to save memory, since thousands of runs may wait for one insert."""
    tables: Tables = {}
    for name, rows_of in derived_tables().items():
        if rows := list(rows_of(run)):
            tables[name] = tuple(rows[0]), [tuple(row.values()) for row in rows]
        yield
    return tables


class DerivedRows:
    """The rows of one digest. Jobs follow `digested_ns`, so a project may have only one of these at a time."""

    def __init__(self, project_id: int) -> None:
        self.project_id = project_id
        # A later digest must win, so use ClickHouse's clock, and stay above stored rows in case it was set back.
        self.digested_ns: int = clickhouse().value(
            f"""WITH toUInt64(toUnixTimestamp64Nano(now64(9))) AS now_ns
            SELECT greatest(now_ns, toUInt64(max(digested_ns) + {DIGEST_GAP_NS}))
            FROM {of_project("runs")} AND digested_ns >= now_ns - {DIGEST_GAP_NS}""",
            {"project": project_id},
        )
        self._columns: dict[str, tuple[str, ...]] = {}
        self._rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in derived_tables()}

    def add(self, run_id: str, started_ns: int, tables: Tables) -> None:
        common = (self.project_id, run_id, started_ns, self.digested_ns)
        for name, (columns, rows) in tables.items():
            self._columns[name] = columns
            self._rows[name] += map(common.__add__, rows)

    def write(self, before_each: Callable[[], None]) -> None:
        # Readers follow `runs` to the other tables, so it goes last.
        for name in sorted(self._columns, key=lambda name: name == "runs"):
            before_each()
            clickhouse().insert(name, COMMON_COLUMNS + self._columns[name], self._rows[name])

    def retire_older(self, run_ids: Collection[str], start_minutes: Collection[int]) -> None:
        """Marks what earlier digests wrote for these runs as deleted. This digest's rows outrank the marks."""
        for name in derived_tables():
            # Most projects leave several tables empty, and an insert of nothing still takes milliseconds.
            if name not in self._columns and not has_rows(self.project_id, name):
                continue
            clickhouse().command(
                f"""INSERT INTO {name} SELECT * REPLACE ({{digest:UInt64}} - 1 AS digested_ns, 1 AS deleted) FROM (
                    SELECT * FROM {of_project(name)} AND run_id IN {{runs:Array(String)}}
                        AND toStartOfMinute(run_started_at) IN {{minutes:Array(DateTime)}}
                        AND digested_ns < {{digest:UInt64}} AND NOT deleted
                )""",
                {
                    "project": self.project_id,
                    "digest": self.digested_ns,
                    "runs": list(run_ids),
                    "minutes": list(start_minutes),
                },
                table=name,
            )
