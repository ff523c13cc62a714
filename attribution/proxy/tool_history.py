"""The tool calls that the proxy has passed on in each conversation, for conduct clauses to read."""

import hashlib
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cachetools import FIFOCache, LRUCache
from opentelemetry.baggage import get_all
from opentelemetry.baggage.propagation import W3CBaggagePropagator

from attribution.analysis.contracts.history import Call
from attribution.analysis.contracts.payloads import json_value
from attribution.proxy.setup import MEBIBYTE
from ingest.records import CONVERSATION_KEYS

CONVERSATION_HEADER = "Backtrail-Conversation"
MAX_BYTES, MAX_BYTES_EACH, MAX_CALLS_EACH = 64 * MEBIBYTE, 8 * MEBIBYTE, 1000
FORGOTTEN = "The proxy no longer holds all earlier calls of this conversation."

_REMEMBERED_KEYS = 200_000
_ENTRY_BYTES = 500
_BAGGAGE = W3CBaggagePropagator()


def conversation_of(headers: Mapping[str, str]) -> str:
    baggage = get_all(_BAGGAGE.extract(headers)) if "baggage" in headers else {}
    named = (headers.get(CONVERSATION_HEADER), *map(baggage.get, CONVERSATION_KEYS))
    return str(next(filter(None, named), ""))


class WholeCall(Call):
    """The proxy holds the whole text, so a round length does not mean that it was cut, as it may in a span."""

    @cached_property
    def args(self) -> Any:
        return json_value(self.arguments) if self.arguments else super().args

    @cached_property
    def result(self) -> Any:
        return super().result if self.output is None else json_value(self.output)


@dataclass(slots=True, eq=False)
class Ledger:
    key: bytes = b""  # Empty for one that is not kept.
    gap: str = ""
    calls: deque[Call] = field(default_factory=deque)
    unseen_tools: set[str] = field(default_factory=set)  # Tools with a call that may be this conversation's.

    def size(self) -> int:
        return _ENTRY_BYTES + sum(map(_size, self.calls))


class Ledgers:
    def __init__(self) -> None:
        self._kept: LRUCache[bytes, Ledger] = LRUCache(MAX_BYTES, Ledger.size)
        # Remembers evicted conversations, so that they are not taken for new ones.
        self._known: FIFOCache[bytes, None] = FIFOCache(_REMEMBERED_KEYS)

    def of(self, conversation: str) -> Ledger:
        return self.at(hashlib.sha256(ascii(conversation).encode()).digest())

    def at(self, key: bytes) -> Ledger:
        if key not in self._kept:
            self._kept[key] = Ledger(key, FORGOTTEN if key in self._known else "")
            self._known[key] = None
        return self._kept[key]

    def weigh(self, ledger: Ledger) -> None:
        """Trims the ledger and updates its size in the cache. Call it after each change."""
        size = ledger.size()
        while size > MAX_BYTES_EACH or len(ledger.calls) > MAX_CALLS_EACH:
            size, ledger.gap = size - _size(ledger.calls.popleft()), FORGOTTEN
        if self._kept.get(ledger.key) is ledger:
            self._kept[ledger.key] = ledger


def _size(call: Call) -> int:
    return _ENTRY_BYTES + len(call.arguments or "") + len(call.output or "")
