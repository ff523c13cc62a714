"""One interface to ClickHouse: in this process, on a server or on a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

import clickhouse_connect
from cachetools import LRUCache
from clickhouse_connect.datatypes.base import ClickHouseType
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import DatabaseError, OperationalError, StreamFailureError
from opentelemetry import trace
from prometheus_client import Counter

from ingest.store import cluster, older_servers, watching
from ingest.store.binding import inline_lists
from ingest.store.errors import QueryTooLarge, StorageUnavailable

Parameters = Mapping[str, Any]
Rows = Sequence[Sequence[Any]]

EMBEDDED_CONFIG = Path(__file__).with_name("embedded.xml")
# The longest that one query may take: for a request, for a job, and for work on all that is stored, such as a backup.
REQUEST_SECONDS, JOB_SECONDS, BULK_SECONDS = 60, 600, 86_400
# The most memory that one query may take. The embedded engine shares a process that must stay under 2 GB.
EMBEDDED_BYTES, SERVER_BYTES = 2**30, 8 * 2**30
SESSION_SETTINGS = {
    # A row's time is part of its key, so its versions share a partition.
    "do_not_merge_across_partitions_select_final": 1,
    # An import may reach back over years.
    "max_partitions_per_insert_block": 0,
    # The writer batches by itself, and acknowledges only what is on disk.
    "async_insert": 0,
    # A digest names thousands of traces in one query.
    "max_query_size": 16 * 2**20,
}
EMBEDDED_SETTINGS = {
    # The compiler's code would stay in memory, and the queries are too short to earn its time back.
    "compile_expressions": 0,
    "compile_aggregate_expressions": 0,
    "compile_sort_description": 0,
    # Inserts and results are in the engine's own format, where a second thread has nothing to do.
    "input_format_parallel_parsing": 0,
    "output_format_parallel_formatting": 0,
}
# A batch is one block, which more threads would only pass around.
INSERT_SETTINGS = {"max_threads": 1, "max_insert_threads": 1}
LIMIT_ERRORS = {"MEMORY_LIMIT_EXCEEDED", "TIMEOUT_EXCEEDED"}
PASSING_ERRORS = {
    *LIMIT_ERRORS,
    "ALL_CONNECTION_TRIES_FAILED",
    "ALL_REPLICAS_ARE_STALE",
    "CANNOT_FSYNC",
    "CANNOT_OPEN_FILE",
    "CANNOT_WRITE_TO_FILE_DESCRIPTOR",
    "KEEPER_EXCEPTION",
    "NETWORK_ERROR",
    "NOT_ENOUGH_SPACE",
    "QUERY_WAS_CANCELLED",
    "TABLE_IS_READ_ONLY",
    "TOO_FEW_LIVE_REPLICAS",
    "TOO_MANY_PARTS",
    "TOO_MANY_SIMULTANEOUS_QUERIES",
    "UNKNOWN_STATUS_OF_INSERT",
}
POLLED_ANSWERS = 256
ROWS_WRITTEN = Counter("backtrail_rows_written", "Rows inserted into ClickHouse, retries included.", ["table"])

tracer = trace.get_tracer(__name__)
_seconds = ContextVar("query_seconds", default=BULK_SECONDS)


@contextmanager
def query_time_limit(seconds: int) -> Iterator[None]:
    """A query that takes longer raises QueryTooLarge."""
    token = _seconds.set(seconds)
    try:
        yield
    finally:
        _seconds.reset(token)


@contextmanager
def _telling_outages() -> Iterator[None]:
    try:
        yield
    except (OperationalError, StreamFailureError, OSError) as error:
        raise StorageUnavailable(f"ClickHouse cannot be reached or written to: {error}") from error
    except DatabaseError as error:
        if error.name in PASSING_ERRORS:
            failure = QueryTooLarge if error.name in LIMIT_ERRORS else StorageUnavailable
            raise failure(f"ClickHouse cannot take this now ({error.name}).") from error
        raise


def _memory_limits(size: int) -> dict[str, int]:
    """What can spill to disk does so well before the limit."""
    spills = ("max_bytes_before_external_group_by", "max_bytes_before_external_sort")
    return {"max_memory_usage": size, **dict.fromkeys(spills, size * 3 // 8)}


class ClickHouse:
    """Safe to share between threads. Values go in `parameters`, named in the SQL as `{name:Type}`."""

    def __init__(self, location: str | Path, cluster_name: str = "") -> None:
        """`location` is a server's URL, or the folder of the embedded engine."""
        self.location = location
        self.database = (urlsplit(location).path.strip("/") if isinstance(location, str) else "") or "default"
        self.cluster = cluster.Cluster(cluster_name, self.database) if cluster_name else None
        # A client runs one query at a time and takes 11 ms to make, so idle ones are kept.
        self._idle: list[Client] = []
        self._column_types: dict[str, dict[str, ClickHouseType]] = {}
        self._polled: dict[str, LRUCache[str, Rows]] = {}
        self._polling = Lock()

    @property
    def parts(self) -> str:
        """A subquery for the rows of `system.parts` that hold the data now. Of a cluster, one replica a shard."""
        if self.cluster:
            everywhere = f"cluster('{self.cluster.name}', system.parts)"
            return f"(SELECT * FROM {everywhere} WHERE active AND database = '{self.cluster.shard_database}')"
        return "(SELECT * FROM system.parts WHERE active AND database = currentDatabase())"

    def server_version(self) -> str:
        """Asked without the session's settings, which an old server would refuse."""
        with _telling_outages(), clickhouse_connect.get_client(**self._address()) as client:
            return str(client.server_version)

    def rows(self, sql: str, parameters: Parameters | None = None) -> Rows:
        with self.client(sql) as client:
            rows = client.query(*self._bound(client, sql, parameters)).result_rows
        if watch := watching.current.get():
            watch.note(sql, parameters, rows)
        return rows

    def poll(self, table: str, sql: str, parameters: Parameters | None = None) -> Rows:
        """As `rows`, for a query that is asked again and again, and whose answer depends on `table` alone.

        Nothing else can write to the embedded engine, so there an answer is kept until the table is written to.
        """
        if not isinstance(self.location, Path) or watching.current.get():
            return self.rows(sql, parameters)
        question = f"{sql} {parameters}"
        with self._polling:
            answers = self._polled.setdefault(table, LRUCache(POLLED_ANSWERS))
            answer = answers.get(question)
        if answer is None:
            answer = self.rows(sql, parameters)
            # If a write has ended meanwhile, these answers are no longer the table's.
            with self._polling:
                answers[question] = answer
        return answer

    def dicts(self, sql: str, parameters: Parameters | None = None) -> list[dict[str, Any]]:
        with self.client(sql) as client:
            result = client.query(*self._bound(client, sql, parameters))
            if watch := watching.current.get():
                watch.note(sql, parameters, result.result_rows)
            return list(result.named_results())

    def column_blocks(
        self, sql: str, parameters: Parameters | None = None, as_bytes: Sequence[str] = ()
    ) -> Iterator[Sequence[Sequence[Any]]]:
        """For a result that is too large to hold twice. Each block is a list of columns. No watch notes it."""
        formats: dict[str, Any] = dict.fromkeys(as_bytes, "bytes")
        with (
            self.client(sql) as client,
            client.query_column_block_stream(*self._bound(client, sql, parameters), column_formats=formats) as read,
        ):
            yield from read

    def value(self, sql: str, parameters: Parameters | None = None) -> Any:
        return self.rows(sql, parameters)[0][0]

    def command(self, sql: str, parameters: Parameters | None = None, table: str | None = None) -> None:
        """Write the SQL for one server. On a cluster, what creates or changes a table is sent to every node.

        Naming the one `table` that it changes keeps the answers that `poll` holds for the others.
        """
        with self.writing(sql, table) as client:
            for statement in self.cluster.statements(sql) if self.cluster else [sql]:
                client.command(*self._bound(client, statement, parameters))

    def insert(self, table: str, columns: Sequence[str], rows: Rows, **settings: int) -> None:
        """Returns once the rows are on disk. A DateTime64 column takes a datetime or its ticks."""
        if not rows:
            return
        with self.writing(f"INSERT INTO {table}", table) as client:
            if table not in self._column_types:
                shape = client.create_insert_context(table)
                self._column_types[table] = dict(zip(shape.column_names, shape.column_types, strict=True))
            types = self._column_types[table]
            column_types, lent = [types[column] for column in columns], list(rows)
            settings = older_servers.safe_insert_settings(INSERT_SETTINGS | settings, client.server_version)
            try:
                client.insert(table, lent, columns, column_types=column_types, settings=settings)
            finally:
                # The driver leaves the list in a reference cycle, where rows would pile up until a collection.
                lent.clear()
        ROWS_WRITTEN.labels(table).inc(len(rows))

    @contextmanager
    def writing(self, sql: str, table: str | None = None) -> Iterator[Client]:
        """A client that may change `table` or, if none is named, any."""
        try:
            with self.client(sql) as client:
                yield client
        finally:
            with self._polling:
                self._polled = {name: kept for name, kept in self._polled.items() if table and name != table}

    @contextmanager
    def client(self, sql: str = "") -> Iterator[Client]:
        """For reading. `sql` labels the span. It holds placeholders, so no user's text."""
        attributes = {"db.system.name": "clickhouse", "db.query.text": sql}
        span = tracer.start_as_current_span("clickhouse", kind=trace.SpanKind.CLIENT, attributes=attributes)
        with _telling_outages(), span:
            client = self._take()
            try:
                if client.get_client_setting("max_execution_time") != (seconds := str(_seconds.get())):
                    client.set_client_setting("max_execution_time", seconds)
                yield client
            finally:
                self._idle.append(client)

    def _bound(self, client: Client, sql: str, parameters: Parameters | None) -> tuple[str, dict[str, Any]]:
        if isinstance(self.location, Path):
            return sql, dict(parameters or {})
        return inline_lists(sql, parameters or {}, client.server_tz)

    def _take(self) -> Client:
        try:
            return self._idle.pop()
        except IndexError:
            settings = SESSION_SETTINGS | (cluster.SETTINGS if self.cluster else {})
            embedded = isinstance(self.location, Path)
            settings |= EMBEDDED_SETTINGS | _memory_limits(EMBEDDED_BYTES) if embedded else _memory_limits(SERVER_BYTES)
            return clickhouse_connect.get_client(settings=settings, tz_mode="aware", **self._address())

    def _address(self) -> dict[str, Any]:
        if isinstance(self.location, Path):
            return {"interface": "chdb", "path": str(self.location), "chdb_options": {"config-file": EMBEDDED_CONFIG}}
        return {
            "dsn": self.location,
            # The driver would go by the port, and send an https URL's password in the clear.
            "interface": urlsplit(self.location).scheme,
            "autogenerate_session_id": False,
            "dedicated_pool": True,
            "connect_timeout": 3,
        }
