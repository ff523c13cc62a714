"""A clock that is set back leaves stored times in the future."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from attribution.alerts.models import Channel
from attribution.incidents.models import Cursor, Incident
from attribution.monitoring.clock import follow_clickhouse_clock, follow_clock
from tests.support.faults import arrive, broken, tick
from tests.support.spans import agent, llm
from tests.support.storing import store, table

HOUR, HOUR_NS = timedelta(hours=1), 3600 * 10**9


@pytest.fixture(autouse=True)
def own_folder(settings, tmp_path, clickhouse):
    settings.DATA_DIR = tmp_path


def test_waiting_work_follows_the_clock_back_and_the_log_says_so(project, caplog):
    arrive(project, *broken(1))
    now = timezone.now()
    follow_clock(now + HOUR)
    Incident.objects.update(review_at=now + HOUR, snoozed_until=now + HOUR)
    channel = Channel.objects.create(project=project, name="chat", resting_until=now + HOUR - timedelta(seconds=1))
    for _ in range(2):
        follow_clock(now)
    channel.refresh_from_db()
    incident = Incident.objects.get()
    assert channel.resting_until < now
    assert (abs(incident.review_at - now).total_seconds() < 1, incident.snoozed_until) == (True, now + HOUR)
    assert caplog.text.count("The clock went back") == 1


def test_new_faults_open_incidents_though_the_last_were_written_later(project):
    arrive(project, *broken(1))
    Cursor.objects.update(written_ns=time.time_ns() + HOUR_NS)
    store(project, *broken(1, worker="pricing"))
    follow_clickhouse_clock()
    tick()
    assert sorted(project.incidents.values_list("worker", flat=True)) == ["pricing", "scorer"]


def test_a_new_digest_replaces_one_that_is_dated_later(project, clickhouse):
    store(project, root := agent("worker"))
    clickhouse.command(
        f"""INSERT INTO runs SELECT * REPLACE (digested_ns + {HOUR_NS} AS digested_ns)
        FROM runs WHERE project_id = {project.id}"""
    )
    store(project, llm(root, tokens=(7, 0)))
    assert table(project, "runs", "input_tokens") == [{"input_tokens": 7}]
