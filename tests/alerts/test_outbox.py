from datetime import timedelta

import pytest
from django.template.loader import render_to_string
from django.utils import timezone

from attribution.alerts import escalation, outbox, pacing, silences
from attribution.alerts.models import Attempt, Delivery
from attribution.alerts.watch.channels import watch_channels
from attribution.incidents import actions, timeline
from attribution.incidents.models import Change, Incident, Severity
from tests.alerts.documented import PAGER_KEY, SLACK, documented_reply
from tests.support.processes import wait_for


def events(receiver):
    return [document["event"] for document in receiver.documents]


def test_a_failure_is_retried_with_backoff_under_one_id(add_channel, receiver, fault, deliver, later):
    channel, receiver.statuses = add_channel(receiver.url), [503, 500, 404]
    fault()
    seen = []
    for seconds in (0, 3, 3, 8, 3, 17, 4, 600):
        later(seconds=seconds)
        deliver()
        seen.append(len(receiver.requests))
    assert seen == [1, 1, 2, 2, 3, 3, 4, 4]
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1
    assert [attempt.error[22:25] for attempt in Attempt.objects.order_by("id")] == ["503", "500", "404", ""]
    channel.refresh_from_db()
    assert channel.state == "working"


def test_an_end_never_overtakes_its_page_and_other_incidents_pass(add_channel, receiver, fault, deliver, later):
    add_channel(receiver.url)
    receiver.statuses = [400, 200, 400]
    actions.resolve(fault("refused"), "ana", timezone.now())
    fault("other")
    for _ in range(3):
        deliver()
        later(seconds=30)
    sent = [(document["incidents"][0]["worker"], document["event"]) for document in receiver.documents]
    assert sent == [("refused", "opened"), ("other", "opened"), *[("refused", "opened")] * 2, ("refused", "resolved")]


def test_a_burst_sends_one_alert_while_its_severity_climbs(add_channel, receiver, fault, deliver, later):
    add_channel(receiver.url)
    incident = fault(severity=Severity.LOW)
    for minutes, severity in ((0, "medium"), (1, "high"), (20, "critical")):
        deliver()
        raise_severity(incident, severity, later(minutes=minutes))
    deliver()
    assert events(receiver) == ["opened", "severity_raised"]


def raise_severity(incident, severity, now):
    with timeline.changing(incident):
        incident.severity = severity
        timeline.write(incident, Change.SEVERITY_RAISED, now)


def test_a_higher_severity_reaches_the_channels_that_now_match(project, add_channel, receiver, fault, deliver):
    project.alert_rules.create(name="worst", min_severity="critical").channels.add(add_channel(receiver.url))
    raise_severity(fault(), "critical", timezone.now())
    deliver()
    assert events(receiver) == ["severity_raised"]


def test_an_incident_that_returns_pages_again(add_channel, receiver, fault, deliver, later):
    add_channel(receiver.url)
    actions.resolve(fault(), "ana", timezone.now())
    later(minutes=1)
    fault()
    deliver()
    assert events(receiver) == ["opened", "resolved", "regressed"]
    assert "Resolved by ana." in receiver.documents[1]["text"]


def test_a_storm_is_summarised_and_loses_nothing(add_channel, service, fault, deliver, later):
    add_channel(SLACK)
    for number in range(25):
        fault(f"worker-{number}", severity=Severity.CRITICAL if number == 24 else Severity.LOW)
    deliver()
    fault("late-1"), fault("late-2")
    deliver()
    titles = [document["attachments"][0]["title"] for document in service.documents]
    assert (len(titles), titles[0]) == (11, "Critical: worker-24 breaks its contract")
    assert titles[-1] == "15 more incidents need attention"
    later(seconds=31)
    deliver()
    assert len(service.requests) == 12
    assert set(Delivery.objects.values_list("status", flat=True)) == {"delivered"}


def test_a_pager_summary_closes_with_its_last_incident(add_channel, service, fault, deliver, monkeypatch):
    monkeypatch.setattr(pacing, "MESSAGES_FOR_PEOPLE", 1)
    add_channel(PAGER_KEY)
    still_open = []
    incidents = [fault(name) for name in "abc"]
    deliver()
    for incident in incidents:
        actions.resolve(incident, "ana", timezone.now())
        deliver()
        still_open.append(len(open_alerts(service)))
    assert still_open == [1, 1, 0]


def open_alerts(service):
    """The incident or summary of each alert that the pager holds open."""
    latest = {document["dedup_key"]: document["event_action"] for document in service.documents}
    return [key.rpartition("-")[2] for key, action in latest.items() if action == "trigger"]


@pytest.mark.parametrize(("routed", "triggers"), [("payments", 2), ("payments, search", 2), ("search", 1)])
def test_a_merge_leaves_the_pager_one_alert(routed, triggers, project, add_channel, service, fault, deliver):
    project.alert_rules.create(name="wake", worker=routed).channels.add(add_channel(PAGER_KEY))
    merged, target = fault("payments"), fault("search")
    deliver()
    actions.merge(merged, "ana", timezone.now(), target)
    deliver()
    assert open_alerts(service) == [str(target.pk)]
    actions.resolve(target, "ana", timezone.now())
    deliver()
    assert open_alerts(service) == []
    assert [document["event_action"] for document in service.documents].count("trigger") == triggers


@pytest.mark.parametrize("answered", ["payments", "search"])
def test_a_merge_wakes_nobody_if_either_incident_is_answered(answered, project, add_channel, service, fault, deliver):
    project.alert_rules.create(name="wake", worker="payments").channels.add(add_channel(PAGER_KEY))
    merged, target = fault("payments"), fault("search")
    deliver()
    actions.acknowledge(project.incidents.get(worker=answered), "ana", timezone.now())
    actions.merge(merged, "ana", timezone.now(), target)
    deliver()
    assert [document["event_action"] for document in service.documents] == ["trigger", "resolve"]


@pytest.mark.parametrize("workers", ["a", "ab"], ids=["alone", "summary"])
@pytest.mark.parametrize("fate", ["snoozed", "discarded"])
def test_an_alert_whose_reply_was_lost_is_closed(
    fate, workers, add_channel, service, fault, deliver, later, monkeypatch
):
    monkeypatch.setattr(pacing, "MESSAGES_FOR_PEOPLE", 0)
    add_channel(PAGER_KEY)
    incidents, service.replies = [fault(name) for name in workers], lambda _: (504, b"")
    deliver()
    service.replies = documented_reply
    for incident in incidents:
        if fate == "snoozed":
            actions.snooze(incident, "ana", timezone.now(), timezone.now() + timedelta(hours=1))
        else:
            outbox.discard(incident.deliveries.get())
    later(minutes=1)
    deliver()
    assert len(open_alerts(service)) == 1
    for incident in incidents:
        actions.resolve(incident, "ana", timezone.now())
    deliver()
    assert open_alerts(service) == []


@pytest.mark.parametrize("answer", [actions.acknowledge, actions.resolve])
def test_an_escalation_is_not_retried_once_it_is_answered(
    answer, project, add_channel, listen, service, fault, deliver, later
):
    team, boss = listen(), listen()
    rule = project.alert_rules.create(name="all")
    rule.channels.add(add_channel(team.url))
    rule.escalate_to.add(add_channel(boss.url), add_channel(PAGER_KEY))
    incident = fault()
    boss.statuses, service.replies = [503], lambda _: (504, b"")
    escalation.escalate(later(minutes=16))
    deliver()
    service.replies = documented_reply
    for action in (answer, actions.resolve):
        action(incident, "ana", later(minutes=1))
        deliver()
    assert (events(boss), events(team)[-1]) == (["escalated"], "resolved")
    assert [document["event_action"] for document in service.documents] == ["trigger", "resolve"]


@pytest.mark.django_db(transaction=True)
def test_a_hanging_channel_holds_up_no_other_and_two_workers_send_once(add_channel, listen, fault):
    slow, quick = listen(), listen()
    add_channel(slow.url), add_channel(quick.url)
    slow.gate.clear()
    fault("a"), fault("b")
    senders = outbox.start_senders() + outbox.start_senders()
    wait_for(lambda: len(quick.requests) == 2 and slow.requests)
    for sender in outbox.start_senders():
        sender.join()
    assert len(slow.requests) == 1
    slow.gate.set()
    for sender in senders:
        sender.join()
    assert (len(slow.requests), len(quick.requests)) == (2, 2)


def test_a_channel_that_stays_broken_is_reported_through_the_others(
    project, add_channel, listen, fault, deliver, later, member
):
    broken, sound = listen(), listen()
    add_channel(broken.url, "team hook"), add_channel(sound.url)
    broken.statuses = [500, 500]
    fault()
    deliver()
    assert "The receiver answered 500" in member().get("/p/shop/alerts").text
    assert "Alerts are not reaching" in render_to_string("alerts/panels/board_notices.html", {"project": project})
    watch_channels(later(minutes=16))
    deliver()
    assert sound.documents[-1]["incidents"][0]["title"] == "Alerts are not reaching team hook"
    later(minutes=1)
    deliver()
    watch_channels(timezone.now())
    assert not Incident.objects.get(kind="channel_failing").is_active
    assert {document["incidents"][0]["worker"] for document in broken.documents} == {"pricing"}


def test_pruning_keeps_what_is_still_needed(add_channel, receiver, fault, deliver):
    add_channel(receiver.url)
    active, ended = fault("active"), fault("ended")
    deliver()
    actions.resolve(ended, "ana", timezone.now())
    outbox.prune(timezone.now() + timedelta(days=100))
    assert set(Delivery.objects.values_list("incident", "event")) == {(active.pk, "opened"), (ended.pk, "resolved")}


@pytest.mark.parametrize("change", ["joins", "leaves"])
def test_a_pager_summary_is_retried_under_its_own_key(change, add_channel, service, fault, deliver, later, monkeypatch):
    monkeypatch.setattr(pacing, "MESSAGES_FOR_PEOPLE", 0)
    add_channel(PAGER_KEY)
    incidents, service.replies = [fault(name) for name in "abc"], lambda _: (504, b"")
    deliver()
    service.replies = documented_reply
    if change == "joins":
        incidents.append(fault("late"))
    else:
        outbox.discard(incidents[0].deliveries.get())
    for _ in range(2):
        later(minutes=1)
        deliver()
    assert open_alerts(service)[1:] == [str(late.pk) for late in incidents[3:]]
    assert not Delivery.objects.filter(status="waiting").exists()
    for incident in incidents:
        actions.resolve(incident, "ana", timezone.now())
    deliver()
    assert open_alerts(service) == []


def test_a_merge_passes_on_the_pages_that_were_held(project, add_channel, service, receiver, fault, deliver, later):
    rule = project.alert_rules.create(name="wake", worker="payments")
    rule.channels.add(add_channel(PAGER_KEY), add_channel(receiver.url))
    project.silences.create(reason="Deploy", ends_at=timezone.now() + timedelta(hours=1))
    merged, target = fault("payments"), fault("search")
    actions.merge(merged, "ana", timezone.now(), target)
    deliver()
    assert service.requests == receiver.requests == []
    silences.release(later(hours=2))
    deliver()
    assert (open_alerts(service), events(receiver)) == ([str(target.pk)], ["opened"])
