"""How long work took, where that was measured. A log with no times gives spans that only keep their order."""

from attribution.analysis.model import Run, Turn
from ingest.history.names import UNTIMED_KEY
from ingest.records import Span


def measured_ms(work: Span | Turn | Run) -> float | None:
    if isinstance(work, Run):
        untimed = bool(work.spans) and not any(map(_is_timed, work.spans))
        return None if untimed else max(work.end_ns - work.start_ns, 0) / 1e6
    span = work.span if isinstance(work, Turn) else work
    return work.duration_ms if _is_timed(span) else None


def _is_timed(span: Span) -> bool:
    """A time that was not sent is 0."""
    return 0 < span.start_ns <= span.end_ns and UNTIMED_KEY not in span.resource
