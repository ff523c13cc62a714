from collections import Counter
from itertools import chain, count, islice
from threading import Event, Thread
from types import SimpleNamespace

import pytest

from attribution.drift.models import Watch
from attribution.jobs import supervision, threads
from attribution.jobs.celery import app
from attribution.jobs.fairness import in_turns
from attribution.jobs.periodic import FAILURES, periodic
from ingest.store.errors import StorageUnavailable


def task_of(job):
    periodic(seconds=1)(job)
    name = f"{job.__module__}.{job.__name__}"
    del app.conf.beat_schedule[name]
    return app.tasks[name]


def test_a_job_that_hangs_takes_no_second_thread(transactional_db):
    started, released, calls = Event(), Event(), []

    def hang():
        calls.append(1)
        started.set()
        released.wait(30)

    task = task_of(hang)
    (first := Thread(target=task)).start()
    started.wait(30)
    task()
    assert len(calls) == 1
    released.set()
    first.join()
    task()
    assert len(calls) == 2


def test_an_outage_is_one_line_in_the_log_and_a_failure_in_the_metrics(transactional_db, caplog):
    def fail():
        raise StorageUnavailable("no answer")

    (task := task_of(fail))()
    assert [(record.levelname, record.exc_info) for record in caplog.records] == [("WARNING", None)]
    assert FAILURES.labels(task.name).collect()[0].samples[0].value == 1


def test_jobs_fall_due_by_the_monotonic_clock_alone(monkeypatch):
    slept = []
    monkeypatch.setattr(threads, "time", SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append))
    due = Counter(chain(*islice(threads.due_each_second({"often": 1, "seldom": 20, "rare": 3600}), 100)))
    assert due == {"often": 100, "seldom": 5, "rare": 1}


@pytest.mark.parametrize(("ends", "status", "word"), [(2, 200, "degraded"), (5, 503, "failing")])
def test_a_thread_that_dies_is_started_again_and_shown(monkeypatch, member, ends, status, word):
    monkeypatch.setattr(supervision, "_ends", {})
    monkeypatch.setattr(supervision, "RESTART_SECONDS", 0)
    client, starts, recovered = member(), count(), Event()
    assert client.get("/healthz").json() == {"status": "ready"}

    def work():
        if next(starts) < ends:
            raise SystemExit
        recovered.set()
        Event().wait()

    supervision.keep_running("worker", work)
    assert recovered.wait(30)
    health = client.get("/healthz")
    assert (health.status_code, health.json()) == (status, {"status": word, "restarted": {"worker": ends}})
    assert "The worker thread stopped" in client.get("/p/shop/", follow=True).text


def test_projects_take_turns(make_project):
    busy, quiet = make_project("busy"), make_project("quiet")
    for project, worker in [(busy, "a"), (busy, "b"), (busy, "c"), (quiet, "d")]:
        Watch.objects.create(project=project, environment="", worker=worker)
    assert [watch.worker for watch in in_turns(Watch.objects.all(), "worker")[:3]] == ["a", "d", "b"]
