"""PostgreSQL takes a lock away with its connection, while the worker that held it goes on."""

import pytest
from django.db import Error as DatabaseError
from django.db import connection

from attribution.runs import derived
from attribution.runs.digest import digest_waiting
from attribution.trace_store import clickhouse, writer
from ingest.store import arrivals
from tests.support.rivals import as_another_worker, before_writing
from tests.support.spans import agent, link, records, span
from tests.support.storing import store, table

pytestmark = pytest.mark.django_db(transaction=True)


def two_runs_and_the_link_between():
    planner = agent("planner")
    worker = agent("worker", zero_ns=planner.start_ns, at=500, ms=100)
    return planner, worker, span("receive", worker, links=[link(planner)])


def cut_off(process_id):
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(%s, 10000)", [process_id])


def own_process():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]


@pytest.mark.parametrize("is_claimed", [False, True])
def test_a_digest_that_has_lost_its_lock_writes_nothing(project, monkeypatch, is_claimed):
    if is_claimed:
        monkeypatch.setattr(arrivals, "SMALL_TRACES", 1)
    (planner, worker, late), process_id = two_runs_and_the_link_between(), own_process()
    written = []
    before_writing(
        monkeypatch, lambda: (cut_off(process_id), store(project, late), written.extend(table(project, "runs")))
    )
    with pytest.raises(DatabaseError):
        store(project, planner, worker)
    connection.close()
    assert [run["trace_ids"] for run in written] == [[planner.trace_id, worker.trace_id]]
    assert table(project, "runs") == written


def test_an_insert_that_outlives_its_lock_is_undone(project, monkeypatch):
    (planner, worker, late), process_id = two_runs_and_the_link_between(), own_process()
    insert, pending = clickhouse().insert, [True]

    def held_up(name, *arguments, **options):
        if name == "runs" and pending and pending.pop():
            as_another_worker(lambda: (cut_off(process_id), store(project, late)))
        insert(name, *arguments, **options)

    writer().write(project.id, records(planner, worker))
    monkeypatch.setattr(clickhouse(), "insert", held_up)
    with pytest.raises(DatabaseError):
        digest_waiting()
    connection.close()
    digest_waiting()
    assert table(project, "runs", "trace_ids") == [{"trace_ids": [planner.trace_id, worker.trace_id]}]
    assert {row["run_id"] for name in derived.derived_tables() for row in table(project, name, "run_id")} == {
        planner.trace_id
    }
