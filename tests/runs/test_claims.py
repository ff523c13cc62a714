"""Workers that share a project's digest. Each test has one worker do its work in the middle of another's."""

import pytest
from django.db import Error as DatabaseError

from attribution.runs.claims import digest_stopped
from attribution.runs.digest import digest_waiting
from attribution.runs.models import Claim
from ingest.store import arrivals
from tests.support.exchanges import tangled_conversation
from tests.support.rivals import before_writing
from tests.support.spans import agent, link
from tests.support.storing import store, table

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def shared(settings, monkeypatch, clickhouse, transactional_db):
    # Traces that earlier tests left waiting would take the place of this test's first batch.
    digest_waiting()
    settings.BROKER_URL = "redis://unused"
    monkeypatch.setattr(arrivals, "SMALL_TRACES", 1)


def test_a_second_worker_goes_on_with_what_the_first_has_not_claimed(project, shared, monkeypatch, clickhouse):
    monkeypatch.setattr(arrivals, "BATCH_TRACES", 2)
    seen = []
    before_writing(monkeypatch, lambda: (digest_waiting(), seen.append(len(table(project, "runs")))))
    store(project, *(agent("worker") for _ in range(5)))
    assert (seen, len(table(project, "runs")), Claim.objects.count()) == ([3], 5, 0)
    assert clickhouse.rows(f"SELECT sum(waiting) FROM arrivals WHERE project_id = {project.id}") == [(0,)]


def test_a_run_that_another_worker_has_since_written_is_not_written_stale(project, shared, monkeypatch):
    worker = agent("worker", ms=100)
    late = agent("auditor", at=700, links=[link(worker)])
    before_writing(monkeypatch, lambda: store(project, late))
    store(project, worker)
    assert table(project, "runs", "trace_ids") == [{"trace_ids": [worker.trace_id, late.trace_id]}]


@pytest.mark.parametrize("seed", range(3))
def test_rows_do_not_depend_on_the_number_of_workers(make_project, settings, monkeypatch, shared, seed):
    runs = [run for name in "abc" for run in tangled_conversation(name, seed)]
    early, late = ([item for run in runs[first::2] for item in (*run.spans, *run.events)] for first in (0, 1))
    alone, together = make_project("alone"), make_project("together")
    store(alone, *early, *late)
    first, second = (early, late) if seed % 2 else (late, early)
    before_writing(monkeypatch, lambda: store(together, *second))
    store(together, *first)
    stable = "* EXCEPT (project_id, digested_ns, received_at)"
    assert table(together, "runs", stable) == table(alone, "runs", stable)


def test_the_claim_of_a_worker_that_died_is_taken_over(project, shared):
    run = agent("worker")
    Claim.objects.create(project=project, trace_ids=[run.trace_id])
    store(project, run)
    assert (len(table(project, "runs")), Claim.objects.count()) == (1, 0)


def test_a_batch_that_was_read_before_a_deletion_is_not_written(project, shared, monkeypatch):
    def delete():
        with digest_stopped(project.id):
            pass

    before_writing(monkeypatch, delete)
    with pytest.raises(DatabaseError, match="taken back"):
        store(project, agent("worker"))
    assert table(project, "runs") == []
    digest_waiting()
    assert len(table(project, "runs")) == 1
