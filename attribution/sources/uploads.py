"""Files that a member drops on a page. They are history, like those of `backtrail import`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import IO

from attribution.projects.models import Project
from attribution.sources import intake, ledger, masking
from attribution.sources.memory_budget import RECEIVING
from attribution.sources.models import Source
from attribution.web.timerange import TimeRange
from ingest.compression import inflated_chunks, limited, sniff_encoding
from ingest.decoded import Decoded, TooLargeError, UndecodableError
from ingest.files import Batch, Problem, SpanScores, last_batch, read_batches
from ingest.records import Records
from ingest.store.rows import FIRST_MINUTE, conversations
from ingest.times import from_ns

MAX_INFLATED_BYTES = 256 * 2**20
PROBLEMS_SHOWN = 10
_MARGIN = timedelta(minutes=10)


@dataclass
class Upload:
    """Stores files, and counts what became of them."""

    project: Project
    spans: int = 0
    events: int = 0
    rejected: int = 0
    starts: dict[str, int] = field(default_factory=dict)  # Each trace's start, as run lists will show it.
    conversations: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    more_problems: int = 0

    def store(self, files: Sequence[tuple[str, IO[bytes]]]) -> None:
        """On Overloaded or StorageUnavailable, the same files can be given again."""
        scores, room = SpanScores(), MAX_INFLATED_BYTES
        for name, file in files:
            if (size := _inflated_size(file, room)) > room:
                reason = f"The upload unpacks to more than {MAX_INFLATED_BYTES >> 20} MiB; use `backtrail import`"
                self._note(intake.Sender(self.project, Source.IMPORT, name), [Problem(name, 0, reason)])
                continue
            room -= size
            for batch in read_batches(file, name, scores=scores):
                self._add(name, batch)
        self._add("", last_batch(scores))

    @property
    def first_trace(self) -> str:
        return next(iter(self.starts), "")

    @property
    def during(self) -> TimeRange:
        return TimeRange(from_ns(min(self.starts.values())) - _MARGIN, from_ns(max(self.starts.values())) + _MARGIN)

    def _add(self, name: str, batch: Batch) -> None:
        sender = intake.Sender(self.project, Source.IMPORT, name)
        stored = Decoded(batch.records)
        if stored.records:
            with RECEIVING.share() as claim:
                claim(batch.size)
                intake.accept(sender, stored)
        if stored.rejected:
            self._show([Problem(name, 0, stored.message, stored.rejected)])
        self._note(sender, batch.problems)
        records = stored.records
        self.spans, self.events = self.spans + len(records.spans), self.events + len(records.events)
        self.conversations |= conversations(records.spans)
        now_ns = time.time_ns()
        for span in records.spans:
            start_ns = span.start_ns if FIRST_MINUTE * 10**9 <= span.start_ns <= now_ns else now_ns
            self.starts[span.trace_id] = min(self.starts.get(span.trace_id, start_ns), start_ns)

    def _note(self, sender: intake.Sender, problems: list[Problem]) -> None:
        if not problems:
            return
        intake.tally(sender, Records(), [ledger.Note(found.place, found.reason, found.rejected) for found in problems])
        self._show(problems)

    def _show(self, problems: list[Problem]) -> None:
        self.rejected += sum(problem.rejected for problem in problems)
        shown = problems[: PROBLEMS_SHOWN - len(self.problems)]
        self.more_problems += len(problems) - len(shown)
        self.problems += [
            Problem(found.file, found.line, masking.reason(self.project.id, found.reason), found.rejected)
            for found in shown
        ]


def _inflated_size(file: IO[bytes], limit: int) -> int:
    """Counts only until the size passes the limit. A damaged file is reported by the later read."""
    size = 0
    encoding = sniff_encoding(file.read(4))
    file.seek(0)
    try:
        for chunk in limited(inflated_chunks(file, encoding), limit):
            size += len(chunk)
    except TooLargeError:
        size = limit + 1
    except UndecodableError:
        pass
    file.seek(0)
    return size
