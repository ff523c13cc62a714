"""Keeps a long-lived process small, and its garbage cheap."""

import gc
import time
from contextlib import suppress

from django.conf import settings

from attribution.jobs.supervision import keep_running
from attribution.runs.sharing import forget_unused
from attribution.trace_store import clickhouse
from ingest.store.errors import StorageUnavailable

PERIOD_SECONDS, QUIET_PERIODS = 1, 3
BUSY_SHARE = 0.1


def stay_lean() -> None:
    """Call this once everything is loaded."""
    collect_seldom()
    keep_running("memory", _release_after_work)


def collect_seldom() -> None:
    # Otherwise each full collection would walk all of Django.
    gc.freeze()
    # Batches and analyses hold no cycles, so most are gone before a collection could walk them.
    gc.set_threshold(50_000, 10, 10)


def _release_after_work() -> None:
    quiet = 0
    while True:
        before = time.process_time()
        time.sleep(PERIOD_SECONDS)
        forget_unused()
        quiet = 0 if time.process_time() - before > BUSY_SHARE * PERIOD_SECONDS else quiet + 1
        if quiet == QUIET_PERIODS:
            _release()


def _release() -> None:
    gc.collect()
    if not settings.CLICKHOUSE_URL:
        # The engine keeps freed memory until told to release it.
        with suppress(StorageUnavailable), clickhouse().client() as client:
            client.command("SYSTEM JEMALLOC PURGE")
