import time

from ingest.store import arrivals
from ingest.store.writer import Writer
from tests.support.spans import records, span

SECOND = 10**9


def due(clickhouse, project, after_seconds, quiet_seconds=5):
    return arrivals.due_traces(clickhouse, project.id, time.time_ns() + after_seconds * SECOND, quiet_seconds)


def test_a_trace_is_due_only_after_its_quiet_period(clickhouse, project):
    sent = span("step")
    Writer(clickhouse).write(project.id, records(sent))
    assert due(clickhouse, project, 0, quiet_seconds=600) == []
    assert [trace.trace_id for trace in due(clickhouse, project, 601, quiet_seconds=600)] == [sent.trace_id]


def test_what_arrived_before_the_clock_was_set_back_is_due(clickhouse, project):
    Writer(clickhouse).write(project.id, records(sent := span("step")))
    assert [trace.trace_id for trace in due(clickhouse, project, -3600)] == [sent.trace_id]


def test_what_arrives_during_a_digest_stays_queued(clickhouse, project):
    root = span("root")
    Writer(clickhouse).write(project.id, records(root))
    taken = due(clickhouse, project, 6)
    Writer(clickhouse).write(project.id, records(span("late", root)))
    for _ in range(2):
        arrivals.mark_digested(clickhouse, project.id, taken)
    assert arrivals.count_waiting(clickhouse, project.id) == 1
    arrivals.mark_digested(clickhouse, project.id, due(clickhouse, project, 6))
    assert arrivals.count_waiting(clickhouse, project.id) == 0


def test_live_traces_go_before_history(clickhouse, project):
    old, live = span("old", zero_ns=time.time_ns() - 86400 * SECOND), span("live", zero_ns=time.time_ns())
    Writer(clickhouse).write(project.id, records(old, live))
    assert [trace.trace_id for trace in due(clickhouse, project, 6)] == [live.trace_id, old.trace_id]
