"""Group commit: requests that arrive during one insert share the next."""

import logging
import time
from concurrent.futures import Future
from threading import Condition, Lock

from clickhouse_connect.driver.exceptions import ClickHouseError

from ingest.records import Records
from ingest.store.client import ClickHouse
from ingest.store.errors import Overloaded, StorageUnavailable
from ingest.store.passages import PassageWriter
from ingest.store.rows import ARRIVAL_COLUMNS, INDEX_COLUMNS, WRITTEN_COLUMNS, Batch, to_batch

logger = logging.getLogger(__name__)

MAX_WAITING_BYTES = 96 * 2**20
CROWDED_BYTES, CROWDED_REQUESTS = 2**20, 16
LULL_SECONDS = 0.25
# Past this size, an insert's fixed cost is too small a share to wait for more.
AMPLE_BYTES = 16 * 2**20
# The writer is busy when it has rested for less than this many times the length of its last insert.
REST_FACTOR = 3
# A busy writer leaves indexing and deduplication to the first merge, which halves the cost of an insert. Until then, a
# search scans the rows.
LEFT_TO_THE_MERGE = {"materialize_skip_indexes_on_insert": 0, "optimize_on_insert": 0}
# Gives each part statistics on `received_at`, so that reads can skip it.
WITH_STATISTICS = {"materialize_statistics_on_insert": 1}


class Writer:
    def __init__(self, clickhouse: ClickHouse, max_waiting_bytes: int = MAX_WAITING_BYTES) -> None:
        self.clickhouse = clickhouse
        self._max_waiting_bytes = max_waiting_bytes
        self._passages = PassageWriter(clickhouse)
        self._joining, self._inserting = Condition(), Lock()
        self._waiting, self._requests = Batch(), 0
        self._stored: Future[None] = Future()
        self._senders, self._senders_due = 0, 0.0
        self._crowded_at = -LULL_SECONDS
        self._rested_at = 0.0

    def wait_for_lull(self, longest_seconds: float) -> bool:
        """Waits until requests stop piling up behind inserts. Returns False if time ran out first."""
        deadline = time.monotonic() + longest_seconds
        while (now := time.monotonic()) < min(self._crowded_at + LULL_SECONDS, deadline):
            time.sleep(min(LULL_SECONDS, deadline - now))
        return now >= self._crowded_at + LULL_SECONDS

    def write(self, project_id: int, records: Records, imported: bool = False) -> None:
        """Returns once the records are on disk and queued for the digest. Writing them again is harmless."""
        if not records:
            return
        batch = to_batch(project_id, records, time.time_ns(), imported)
        with self._joining:
            leads = not self._waiting.size
            if not leads and self._waiting.size + batch.size > self._max_waiting_bytes:
                raise Overloaded("More data is arriving than can be written. Send it again shortly.")
            self._waiting.extend(batch)
            stored = self._stored
            self._requests += 1
            if self._is_complete():
                self._joining.notify()
            if not leads and (self._waiting.size > CROWDED_BYTES or self._requests >= CROWDED_REQUESTS):
                self._crowded_at = time.monotonic()
        if leads:
            self._commit_waiting()
        stored.result()

    def _is_complete(self) -> bool:
        return self._requests >= self._senders or self._waiting.size >= AMPLE_BYTES

    def _commit_waiting(self) -> None:
        """Waits for the senders just answered, since busy ones send again at once. That halves the number of inserts.

        The wait is no longer than the last insert took, and a lone or occasional sender never waits.
        """
        with self._inserting:
            with self._joining:
                self._joining.wait_for(self._is_complete, self._senders_due - time.monotonic())
                batch, requests, stored = self._waiting, self._requests, self._stored
                self._waiting, self._requests, self._stored = Batch(), 0, Future()
            began = time.monotonic()
            try:
                self._insert(batch, busy=began < self._rested_at)
            except Exception as error:  # noqa: BLE001 - raised again in every sender's thread
                stored.set_exception(error)
            else:
                ended = time.monotonic()
                took = ended - began
                self._rested_at = ended + REST_FACTOR * took
                with self._joining:
                    self._senders, self._senders_due = requests + self._requests, ended + took
                stored.set_result(None)

    def _insert(self, batch: Batch, busy: bool) -> None:
        try:
            self.clickhouse.insert("trace_index", INDEX_COLUMNS, batch.index)
            # At the start of a burst, others have begun to wait by now.
            settings = WITH_STATISTICS | (LEFT_TO_THE_MERGE if busy or self._requests else {})
            self._passages.write(batch.passages, **settings)
            self.clickhouse.insert("records", WRITTEN_COLUMNS, batch.records, **settings)
            self._passages.write(batch.passages, **settings)
            # Last, so that the digest never hears of records that it cannot read yet.
            self.clickhouse.insert("arrivals", ARRIVAL_COLUMNS, batch.arrivals)
        except ClickHouseError as error:
            # Whatever the cause, an exporter keeps its data only if it is told to retry.
            logger.exception("An insert failed")
            raise StorageUnavailable("ClickHouse refused the write; the server's log says why.") from error
