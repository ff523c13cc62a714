import random
from bisect import bisect
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from attribution.alerts.watch import traffic
from attribution.alerts.watch.digest import watch_digest
from attribution.alerts.watch.traffic import watch_traffic
from attribution.incidents.models import Incident
from attribution.runs.digest import digest_waiting
from attribution.sources.models import Arrivals, Rejection
from attribution.trace_store import writer
from ingest.store.client import ClickHouse
from ingest.store.errors import StorageUnavailable
from tests.support.refunds import refund

MONDAY, MINUTE = datetime(2026, 3, 2, tzinfo=UTC), timedelta(minutes=1)


def office(days, seed):
    """Weekdays from about 9 to about 18, in one minute of two."""
    dice = random.Random(seed)
    return [
        MONDAY + timedelta(days=day, minutes=minute)
        for day in range(days)
        if day % 7 < 5
        for minute in range(540 + dice.randint(-35, 35), 1080 + dice.randint(-35, 35))
        if dice.random() < 0.5
    ]


def alarms(minutes, start, end):
    moments = (start + 20 * MINUTE * step for step in range((end - start) // (20 * MINUTE)))
    return [now for now in moments if traffic.is_stalled(minutes[: bisect(minutes, now)], now)]


@pytest.mark.parametrize("seed", range(3))
def test_nights_and_weekends_are_no_stall(seed):
    assert alarms(office(21, seed), MONDAY, MONDAY + timedelta(days=21)) == []


@pytest.mark.parametrize("day", [2, 9])
def test_a_stop_in_the_middle_of_a_working_day_is_one(day):
    stop = MONDAY + timedelta(days=day, hours=13)
    assert alarms([minute for minute in office(21, 0) if minute < stop], stop, stop + 80 * MINUTE)


def test_traffic_that_fails_to_start_on_a_working_day_is_one():
    morning = MONDAY + timedelta(days=9, hours=9)
    assert alarms(office(9, 0), morning, morning + timedelta(hours=3))


def test_an_hourly_batch_is_no_stall():
    minutes = [MONDAY + timedelta(hours=hour) for hour in range(240)]
    assert alarms(minutes, MONDAY, minutes[-1]) == []


def deliveries(project, count, source="otlp_http", **counts):
    """One in each of the last minutes."""
    latest = timezone.now().replace(second=0, microsecond=0)
    minutes = [latest - back * MINUTE for back in range(count)]
    Arrivals.objects.bulk_create(
        Arrivals(project=project, source=source, minute=at, last_at=at if counts.get("spans") else None, **counts)
        for at in minutes
    )


def active(project):
    return list(Incident.objects.active().filter(project=project).values_list("kind", flat=True))


def test_steady_traffic_that_stops_pages_once_and_recovers(project, later):
    deliveries(project, 70, spans=5)
    watch_traffic(later(minutes=8))
    assert active(project) == []
    watch_traffic(later(minutes=3)), watch_traffic(later(minutes=3))
    assert Incident.objects.get().entries.filter(change="paged").count() == 1
    deliveries(project, 1, spans=5)
    watch_traffic(timezone.now())
    assert active(project) == []


@pytest.mark.parametrize(
    ("count", "fields"), [(90, {"source": "import"}), (90, {"source": "folder", "lag_seconds": 1e6}), (10, {})]
)
def test_imports_backfills_and_short_trials_end_without_a_page(count, fields, project, later):
    deliveries(project, count, spans=5, **fields)
    watch_traffic(later(minutes=30))
    assert active(project) == []


def test_a_source_that_keeps_failing_pages_with_its_reason(project, later):
    deliveries(project, 70, spans=5)
    later(minutes=4), deliveries(project, 4, rejected=1)
    watch_traffic(timezone.now())
    assert active(project) == []
    later(minutes=8), deliveries(project, 8, rejected=1)
    Rejection.objects.create(project=project, source="otlp_http", reason="It is not OTLP", last_at=timezone.now())
    watch_traffic(timezone.now())
    assert active(project) == ["source_failing"]
    assert Incident.objects.get().cause.endswith("was refused: It is not OTLP.")
    later(minutes=1), deliveries(project, 1, spans=5)
    watch_traffic(timezone.now())
    assert active(project) == []


def test_a_digest_is_stuck_only_while_its_queue_does_not_move(project, later):
    watch_digest(timezone.now())
    writer().write(project.id, refund(), False)
    watch_digest(later(seconds=0)), watch_digest(later(minutes=9))
    assert active(project) == []
    watch_digest(later(minutes=2))
    assert active(project) == ["digest_stuck"]
    digest_waiting()
    watch_digest(later(minutes=1)), watch_digest(later(minutes=30))
    assert active(project) == []


def test_the_alert_goes_out_while_clickhouse_is_down(project, add_channel, receiver, deliver, later, monkeypatch):
    def refuse(*_):
        raise StorageUnavailable

    add_channel(receiver.url)
    deliveries(project, 70, spans=5)
    with monkeypatch.context() as outage:
        outage.setattr(ClickHouse, "client", refuse)
        for minutes in (0, 3, 15):
            watch_digest(later(minutes=minutes)), watch_traffic(timezone.now()), deliver()
    assert [document["incidents"][0]["title"] for document in receiver.documents] == ["ClickHouse is down"]
    watch_digest(later(minutes=1))
    assert active(project) == []
