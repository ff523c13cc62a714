"""How long work took, where that was measured. A log with no times gives spans that only keep their order."""

from attribution.analysis.model import Run, Turn
from ingest.history.names import UNTIMED_KEY
from ingest.records import Span


def measured_ms(work: Span | Turn | Run) -> float | None:
    if isinstance(work, Run):
        untimed = bool(work.spans) and all(UNTIMED_KEY in span.resource for span in work.spans)
        return None if untimed else max(work.end_ns - work.start_ns, 0) / 1e6
    span = work.span if isinstance(work, Turn) else work
    return None if UNTIMED_KEY in span.resource else work.duration_ms
