"""Marks a waiting task as dealt with. The mark is an event of the run, and so survives a rebuild."""

import time
import uuid

from attribution.analysis.coordination.humans import DEALT_WITH_EVENT
from attribution.coordination import queries
from attribution.projects.models import Project
from attribution.trace_store import writer
from ingest.records import Event, Records


def mark_dealt_with(project: Project, run_id: str, span_id: str, task: str, by: str) -> bool:
    """An empty `by` puts the task back on the list. False when there is no such task."""
    if not queries.has_wait(project.id, run_id, span_id, task):
        return False
    event = Event(run_id, span_id, uuid.uuid4().hex, DEALT_WITH_EVENT, time.time_ns(), {"task": task, "by": by})
    writer().write(project.id, Records(events=[event]))
    # The next digest would update the row too, but the list must change at once.
    queries.set_dealt_with(project.id, run_id, span_id, task, by)
    return True
