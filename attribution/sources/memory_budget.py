"""Bounds the memory that the requests being received hold together."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ingest.store.errors import Overloaded


class Budget:
    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._held: dict[object, int] = {}
        self._lock = threading.Lock()

    @contextmanager
    def share(self) -> Iterator[Callable[[int], None]]:
        """Gives a function that claims more bytes, or raises Overloaded. They are given back at the end.

        The oldest holder is never refused, so that large requests cannot all keep each other out.
        """
        holder = object()

        def claim(size: int) -> None:
            with self._lock:
                self._held[holder] = self._held.get(holder, 0) + size
                if sum(self._held.values()) > self._limit_bytes and next(iter(self._held)) is not holder:
                    del self._held[holder]
                    raise Overloaded("Too much data is being received at once")

        try:
            yield claim
        finally:
            with self._lock:
                self._held.pop(holder, None)


# Counts uncompressed request bodies. Their records take a few times as much until they are on disk.
RECEIVING = Budget(64 * 2**20)
