"""Remembers the traces that were deleted on request, by a keyed hash of their ids, so that none is stored again."""

import hashlib
import re
from collections.abc import Iterable

from attribution.sources.models import ErasedTrace, Masking
from ingest.records import UPSTREAM_TRACE_KEY, VIOLATION_EVENT, Event, Records

REASON = "Its trace was deleted on request, and is not stored again"

_TRACE_ID = re.compile("[0-9a-f]{32}")


class Erased:
    """One project's deleted traces, as this process remembers them."""

    def __init__(self, rules: Masking) -> None:
        self._project_id, self._key = rules.project_id, rules.hash_key.encode()
        self._digests: set[int] = set()
        self._last_id = 0

    def add(self, trace_ids: Iterable[str]) -> None:
        rows = [ErasedTrace(project_id=self._project_id, digest=self._digest(trace_id)) for trace_id in trace_ids]
        ErasedTrace.objects.bulk_create(rows, ignore_conflicts=True, batch_size=5000)
        self.catch_up()

    def catch_up(self) -> None:
        """Reads the rows added since the last call. Deletions run one at a time, so ids are committed in order."""
        added = ErasedTrace.objects.filter(project_id=self._project_id, id__gt=self._last_id)
        if rows := dict(added.values_list("id", "digest")):
            self._digests.update(rows.values())
            self._last_id = max(rows)

    def __contains__(self, trace_id: str) -> bool:
        return bool(self._digests) and self._digest(trace_id) in self._digests

    def covers(self, event: Event) -> bool:
        """Also true of a violation whose upstream trace was deleted, since it may quote that trace."""
        upstream = event.attributes.get(UPSTREAM_TRACE_KEY) if event.name == VIOLATION_EVENT else None
        return event.trace_id in self or (isinstance(upstream, str) and upstream in self)

    def named_in(self, text: str) -> bool:
        return bool(self._digests) and any(trace_id in self for trace_id in _TRACE_ID.findall(text.lower()))

    def left_of(self, records: Records) -> Records:
        if not self._digests:
            return records
        gone = {trace_id for trace_id in {span.trace_id for span in records.spans} if trace_id in self}
        spans = [span for span in records.spans if span.trace_id not in gone]
        return Records(spans, [event for event in records.events if not self.covers(event)])

    def _digest(self, trace_id: str) -> int:
        return int.from_bytes(hashlib.blake2b(trace_id.encode(), key=self._key, digest_size=8).digest(), signed=True)
