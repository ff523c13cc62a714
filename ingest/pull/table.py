"""Queries of an `otel_traces` table in another ClickHouse."""

from functools import cached_property

import clickhouse_connect
from clickhouse_connect.driver.client import Client

from ingest.decoded import Decoded
from ingest.otlp import from_table
from ingest.pull.config import TableSource

LONG_SPAN_SECONDS = 3600

_MINUTE = "intDiv(toUnixTimestamp64Milli(Timestamp), 60000) * 60"
_SPAN_HASH = "cityHash64(lower(toString({})), lower(toString({})))"
_THEIR_HASH, OUR_HASH = _SPAN_HASH.format("TraceId", "SpanId"), _SPAN_HASH.format("trace_id", "span_id")

Counts = dict[int, int]  # Rows by the minute in which they start, as Unix time.


class SpanTable:
    def __init__(self, source: TableSource) -> None:
        self.source = source

    @cached_property
    def client(self) -> Client:
        """The client changes no settings, so a read-only user is enough."""
        source = self.source
        return clickhouse_connect.get_client(
            dsn=source.url.rstrip("/"),
            interface=source.url.partition(":")[0],
            username=source.user,
            password=source.password,
            ca_cert=source.ca_file,
            autogenerate_session_id=False,
            connect_timeout=3,
            send_receive_timeout=120,
        )

    def counts(self, start: int, end: int) -> Counts:
        return self._counts(self._rows(start, end))

    def counts_with_long_spans(self, start: int, end: int, ended_after: int) -> Counts:
        """The exporter's index on Duration lets this query skip most of the table."""
        ended = f"toUnixTimestamp64Milli(Timestamp) / 1e3 + Duration / 1e9 >= {ended_after}"
        minutes = list(self._counts(f"{self._rows(start, end)} AND Duration > {LONG_SPAN_SECONDS * 10**9} AND {ended}"))
        return self._counts(self._rows_of(minutes)) if minutes else {}

    def span_hashes(self, minutes: list[int], share: str) -> list[int]:
        """In the table's own order, so that each fetch reads few of its granules."""
        rows = f"{self._rows_of(minutes)} AND {_THEIR_HASH} {share}"
        sql = f"SELECT {_THEIR_HASH} {rows} ORDER BY ServiceName, SpanName, Timestamp"
        return list(dict.fromkeys(row[0] for row in self.client.query(sql).result_rows))

    def fetch(self, minutes: list[int], hashes: list[int]) -> Decoded:
        sql = f"SELECT {from_table.COLUMNS} {self._rows_of(minutes)} AND {_THEIR_HASH} IN {hashes}"
        return from_table.decode_rows(self.client.raw_query(sql, fmt=from_table.FORMAT))

    def _counts(self, rows: str) -> Counts:
        sql = f"SELECT {_MINUTE} AS backtrail_minute, count() {rows} GROUP BY backtrail_minute"
        return {row[0]: row[1] for row in self.client.query(sql).result_rows}

    def _rows_of(self, minutes: list[int]) -> str:
        return f"{self._rows(min(minutes), max(minutes) + 60)} AND {_MINUTE} IN {minutes}"

    def _rows(self, start: int, end: int) -> str:
        table = ".".join(f"`{part}`" for part in self.source.table.split("."))
        during = f"Timestamp >= toDateTime64({start}, 9) AND Timestamp < toDateTime64({end}, 9)"
        return f"FROM {table} WHERE {during} AND ({self.source.where})"
