import json
import logging
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from attribution import trace_store
from attribution.monitoring import heartbeat, queries
from attribution.monitoring.logs import JsonFormatter
from attribution.monitoring.models import Process, Role
from attribution.projects import keys
from attribution.projects.models import DEFAULT_SLUG, Scope
from attribution.runs.digest import digest_waiting
from ingest.store.errors import StorageUnavailable
from tests.support.spans import records
from tests.support.traffic import priced, report


def with_key(project, scope=Scope.READ):
    return Client(headers={"Authorization": f"Bearer {keys.issue(project, 'scraper', scope)[1]}"})


def scrape(project, name, *labels):
    response = with_key(project).get("/metrics")
    assert response.status_code == 200
    samples = [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]
    return {tuple(sample.labels[label] for label in labels): sample.value for sample in samples if sample.name == name}


def note_process(name, role, queues=(), seconds_ago=0, **fields):
    seen_at = timezone.now() - timedelta(seconds=seconds_ago)
    Process.objects.create(name=name, role=role, queues=queues, seen_at=seen_at, **{"reaches_broker": True} | fields)


def test_metrics_need_a_key_that_may_read(project):
    assert Client().get("/metrics").status_code == 401
    assert with_key(project, Scope.INGEST).get("/metrics").status_code == 403


def test_violations_count_once_in_each_window_and_only_in_their_project(project, make_project):
    name = 'say "hi"\\\nthere'
    recent, older = priced(hours_ago=0.02), priced(hours_ago=3)
    arrived = records(*recent, *older, report(recent[-1], name), report(older[-1], name))
    for _ in range(2):
        trace_store.writer().write(project.id, arrived)
        assert scrape(project, "backtrail_pending_traces") == {(): 2}
        digest_waiting()
    counts = scrape(project, "backtrail_violations", "contract", "worker", "type", "window")
    assert counts == {(name, "pricing", "obligation_fail", w): n for w, n in {"5m": 1, "1h": 1, "24h": 2}.items()}
    assert scrape(project, "backtrail_digest_lag_seconds") == {(): 0}
    assert scrape(make_project("other"), "backtrail_violations") == {}


def test_groups_past_the_limit_still_count(project, monkeypatch):
    monkeypatch.setattr(queries, "MAX_GROUPS", 1)
    run = priced(hours_ago=0.02)
    trace_store.writer().write(project.id, records(*run, *(report(run[-1], name) for name in "abc")))
    digest_waiting()
    counts = scrape(project, "backtrail_violations", "contract", "window")
    assert (counts["(others)", "1h"], sum(counts.values())) == (2, 3 * len(queries.WINDOW_SECONDS))


def test_the_default_project_gets_the_counters_of_every_live_process(project, make_project):
    text = '# TYPE backtrail_job_failures_total counter\nbacktrail_job_failures_total{task="digest"} %d\n'
    note_process("a:1", Role.WORKER, metrics=text % 3)
    note_process("b:1", Role.WORKER, metrics=text % 4)
    note_process("gone:1", Role.WORKER, metrics=text % 5, seconds_ago=60)
    default = make_project(DEFAULT_SLUG)
    failures = scrape(default, "backtrail_job_failures_total", "task", "process")
    assert {process: count for (task, process), count in failures.items() if task == "digest"} == {"a:1": 3, "b:1": 4}
    before, after = (
        scrape(default, "backtrail_requests_total", "route", "status")["/metrics", "200"] for _ in range(2)
    )
    assert after == before + 1
    assert scrape(project, "backtrail_job_failures_total") == {}


def test_a_scrape_still_answers_while_clickhouse_is_down(project, monkeypatch):
    def fail(project_id):
        raise StorageUnavailable

    monkeypatch.setattr(queries, "recent_violations", fail)
    assert scrape(project, "backtrail_up", "component")["clickhouse",] == 0


def test_pages_name_what_is_down_and_nothing_else(project, member, settings):
    def page():
        return browser.get(f"/p/{project.slug}/runs").text

    browser, settings.BROKER_URL = member(), ""
    assert "catches up" not in page()
    settings.BROKER_URL = "redis://127.0.0.1"
    note_process("a:1", Role.BEAT)
    note_process("a:2", Role.WORKER, ["ingest", "alerts"])
    note_process("a:3", Role.WORKER, ["analysis"], seconds_ago=60)
    assert [text in page() for text in ("No analysis worker", "No ingest", "Redis", "(beat)")] == [
        True,
        False,
        False,
        False,
    ]
    note_process("a:4", Role.WORKER, ["analysis"])
    assert "catches up" not in page()
    Process.objects.update(reaches_broker=False)
    assert "Redis cannot be reached" in page()


@pytest.mark.parametrize(
    ("folder", "reason"), [("", "the same BACKTRAIL_SECRET_KEY"), ("/data", "the same BACKTRAIL_CLICKHOUSE_URL")]
)
def test_a_process_that_differs_from_a_running_one_is_refused(db, settings, folder, reason):
    settings.CLICKHOUSE_URL = "http://127.0.0.1:8123"
    note_process("a:1", Role.WEB, secret_mark="another", embedded_folder=folder)
    with pytest.raises(ImproperlyConfigured, match=reason):
        heartbeat.start(Role.WEB, [])


def test_a_json_log_keeps_a_traceback_on_one_line(caplog):
    logging.getLogger("job").error("Failed: %s", 'a "b"\nc', exc_info=ValueError("why"))
    (line,) = JsonFormatter().format(caplog.records[0]).splitlines()
    assert (
        json.loads(line).items()
        >= {"level": "error", "message": 'Failed: a "b"\nc', "exception": "ValueError: why"}.items()
    )
