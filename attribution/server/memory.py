"""Keeps a long-lived process small, and its garbage cheap."""

import ctypes
import gc
import mmap
import platform
import sys
import time
from contextlib import suppress
from enum import EnumType
from pathlib import Path

from django.conf import settings

from attribution.jobs.supervision import keep_running
from attribution.runs.sharing import forget_unused
from attribution.storage import clickhouse
from ingest.store.errors import StorageUnavailable

PERIOD_SECONDS, QUIET_PERIODS = 1, 3
BUSY_SHARE = 0.1
# Above this, freed memory is handed back at once, though it will soon be needed again.
ROOMY_BYTES = 1200 * 2**20
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def start_lean() -> None:
    """Call it before ClickHouse is opened."""
    # The driver loads these wherever they are installed, for formats that are not used here. They take 90 MB.
    for unused in ("pandas", "pyarrow"):
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    if _glibc:
        # Threads allocate under the interpreter's lock, so more arenas would only keep more freed memory.
        _glibc.mallopt(M_ARENA_MAX, 1)
        # Handed back after each request, the same pages would be faulted in again for the next: a fifth of its cost.
        _glibc.mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        _glibc.mallopt(M_TRIM_THRESHOLD, 64 * 2**20)


def stay_lean() -> None:
    """Call it once all is loaded."""
    # Python 3.12 dropped this fallback, which makes every read of an enum's member four times slower.
    if "__getattr__" in vars(EnumType):
        delattr(EnumType, "__getattr__")
    # Otherwise each full collection would walk all of Django.
    gc.freeze()
    # Batches and analyses hold no cycles, so most are gone before a collection could walk them.
    gc.set_threshold(50_000, 10, 10)
    keep_running("memory", _release_after_work)


def _release_after_work() -> None:
    """Both allocators keep what a burst has freed, until they are asked for it."""
    quiet = 0
    while True:
        before = time.process_time()
        time.sleep(PERIOD_SECONDS)
        forget_unused()
        quiet = 0 if time.process_time() - before > BUSY_SHARE * PERIOD_SECONDS else quiet + 1
        if quiet == QUIET_PERIODS or (not quiet and _resident_bytes() > ROOMY_BYTES):
            _release()


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE if _glibc else 0


def _release() -> None:
    gc.collect()
    if _glibc:
        _glibc.malloc_trim(0)
    if not settings.CLICKHOUSE_URL:
        with suppress(StorageUnavailable):
            clickhouse().command("SYSTEM JEMALLOC PURGE")
