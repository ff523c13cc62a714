import re
from datetime import timedelta

import pytest
from django.utils import timezone

from attribution.alerts import announcing, escalation, silences
from attribution.alerts.models import Channel, Delivery
from attribution.alerts.routing import Routes
from attribution.incidents import actions, from_runs, overflow
from attribution.incidents.conditions import Condition, open_condition
from attribution.incidents.models import Severity
from attribution.incidents.owners import set_profile
from attribution.projects.models import Role

JSON = "application/json"
INBOX = "/p/shop/incidents"


@pytest.fixture
def team(add_channel, receiver):
    return add_channel(receiver.url, "team")


@pytest.fixture
def boss(add_channel, receiver):
    return add_channel(receiver.url, "boss")


@pytest.fixture
def add_rule(api):
    def add(channel, **fields):
        answer = api.post("/api/v1/alert-rules", {"name": "rule", "channels": [channel.pk], **fields}, JSON)
        assert answer.status_code == 201, answer.text

    return add


@pytest.fixture
def silence(api):
    def add(**fields):
        wanted = {"reason": "deploy", "ends_at": (timezone.now() + timedelta(hours=1)).isoformat(), **fields}
        return api.post("/api/v1/silences", wanted, JSON)

    return add


def queued(channel, column="event"):
    return list(channel.deliveries.filter(status="waiting").order_by("id").values_list(column, flat=True))


def follow_up(now):
    silences.release(now)
    announcing.catch_up(now)
    escalation.escalate(now)


def test_rules_narrow_their_own_channels_only(project, team, boss, add_rule, fault):
    set_profile(project.id, "pricing", "Payments", "")
    add_rule(team, owner="payments", environment="prod*, canary", min_severity="high")
    add_rule(team, contract="quote[1]")
    wanted = [fault(environment="production"), fault("other", contract="quote[1]")]
    wanted.append(fault(environment="canary", contract="quote[1]"))
    fault(environment="staging"), fault("other", environment="production")
    fault(environment="prod-eu", severity=Severity.MEDIUM)
    assert queued(team, "incident") == [incident.pk for incident in wanted]
    assert len(queued(boss)) == 6


def test_stalled_ingest_reaches_somebody_though_no_rule_matches(project, team, add_rule):
    add_rule(team, environment="production")
    open_condition(Condition(project.id, "ingest_silent"), "Silent", "Nothing arrives.", timezone.now())
    assert queued(team) == ["opened"]


def test_trouble_with_backtrail_reaches_every_rule_though_a_channel_takes_everything(project, team, boss, add_rule):
    add_rule(boss, environment="prod*", min_severity="high")
    open_condition(Condition(project.id, "storage_down"), "ClickHouse is down", "No answer.", timezone.now())
    assert (queued(team), queued(boss)) == (["opened"], ["opened"])


@pytest.mark.parametrize("snoozed_minutes", [0, 60])
def test_a_condition_that_worsens_tells_the_channel_that_now_matches_once(
    snoozed_minutes, boss, receiver, add_rule, fault, deliver, later
):
    add_rule(boss, min_severity="medium")
    now = timezone.now()
    actions.snooze(fault(severity=Severity.LOW), "ana", now, now + timedelta(minutes=snoozed_minutes))
    for severity in (Severity.MEDIUM, Severity.LOW, Severity.MEDIUM):
        later(minutes=16)
        fault(severity=severity)
        deliver()
    assert len(receiver.documents) == (0 if snoozed_minutes else 1)
    silences.release(later(minutes=16))
    deliver()
    assert [(sent["event"], sent["incidents"][0]["severity"]) for sent in receiver.documents] == [
        ("severity_raised", "medium")
    ]


def test_a_rule_cannot_name_another_projects_channel(api, make_project):
    theirs = Channel.objects.create(project=make_project("other"), name="theirs")
    assert api.post("/api/v1/alert-rules", {"name": "x", "channels": [theirs.pk]}, JSON).status_code == 400
    assert api.post(f"/api/v1/channels/{theirs.pk}/test").status_code == 404


def test_an_unanswered_incident_escalates_once_and_all_hear_of_its_end(team, boss, add_rule, fault, later):
    add_rule(team, escalate_to=[boss.pk], escalate_after_minutes=10)
    ignored, answered = fault("ignored"), fault("answered")
    actions.acknowledge(answered, "ana", timezone.now())
    follow_up(later(minutes=9))
    assert queued(boss) == []
    follow_up(later(minutes=2)), follow_up(later(minutes=60))
    actions.resolve(ignored, "ana", timezone.now())
    assert queued(boss) == ["escalated", "resolved"]
    assert queued(team) == ["opened", "opened", "acknowledged", "resolved"]


def test_with_no_rule_an_unanswered_incident_gets_one_reminder_after_any_snooze(team, fault, later):
    actions.snooze(fault(), "ana", timezone.now(), timezone.now() + timedelta(hours=1))
    follow_up(later(minutes=85))
    assert queued(team) == ["opened"]
    follow_up(later(minutes=6)), follow_up(later(minutes=60))
    assert queued(team) == ["opened", "escalated"]


def test_a_silence_expires_and_releases_what_is_still_unanswered(team, boss, add_rule, silence, fault, later):
    add_rule(team, escalate_to=[boss.pk])
    silence(environment="staging")
    loud, lasting, passing = fault(), fault(environment="staging"), fault("other", environment="staging")
    actions.acknowledge(loud, "ana", timezone.now())
    actions.resolve(passing, "ana", timezone.now())
    follow_up(later(minutes=59))
    assert set(queued(team, "incident")) == {loud.pk}
    follow_up(later(minutes=2))
    assert (set(queued(team, "incident")), queued(boss)) == ({loud.pk, lasting.pk}, [])
    follow_up(later(minutes=16))
    assert queued(boss, "incident") == [lasting.pk]


def assert_escalates_after(minutes, channel, later):
    follow_up(later(minutes=minutes - 1))
    assert "escalated" not in queued(channel)
    follow_up(later(minutes=2))
    assert queued(channel).count("escalated") == 1


@pytest.mark.parametrize("hours", [1, 62])
def test_the_wait_starts_again_after_a_silence(hours, team, boss, add_rule, silence, fault, later):
    add_rule(team, escalate_to=[boss.pk])
    fault()
    silence(ends_at=(timezone.now() + timedelta(hours=hours)).isoformat())
    follow_up(later(hours=hours))
    assert_escalates_after(15, boss, later)


def test_a_silence_that_never_covered_the_incident_delays_nothing(project, team, boss, add_rule, silence, fault, later):
    add_rule(team, escalate_to=[boss.pk])
    fault()
    silence(worker="other"), silence(starts_at=(timezone.now() + timedelta(minutes=30)).isoformat())
    now = later(minutes=10)
    for each in project.silences.all():
        silences.end(each, now)
    assert_escalates_after(5, boss, later)


def test_the_end_of_a_silence_escalates_no_old_incident_that_it_missed(team, boss, add_rule, silence, fault, later):
    fault()
    later(days=3)
    add_rule(team, escalate_to=[boss.pk])
    silence(worker="other")
    follow_up(later(hours=2))
    assert queued(boss) == ["opened"]


@pytest.mark.parametrize("hours", [1, 72])
@pytest.mark.parametrize("by_hand", [True, False])
def test_the_wait_starts_again_after_a_snooze(by_hand, hours, team, boss, add_rule, fault, later):
    add_rule(team, escalate_to=[boss.pk])
    incident = fault()
    actions.snooze(incident, "ana", timezone.now(), timezone.now() + timedelta(hours=hours + by_hand))
    if by_hand:
        actions.snooze(incident, "ana", later(hours=hours), None)
    else:
        from_runs._end_snooze(incident, later(hours=hours))
    assert_escalates_after(15, boss, later)


def test_a_rules_wait_starts_when_the_severity_reaches_it(api, team, boss, add_rule, fault, later):
    def previewed():
        return [
            page["escalated"] for page in api.get("/api/v1/alert-rules/preview?min_severity=high").json()["results"]
        ]

    add_rule(team), add_rule(team, min_severity="high", escalate_to=[boss.pk])
    fault(severity=Severity.LOW)
    for severity in (Severity.MEDIUM, Severity.HIGH):
        later(minutes=20)
        fault(severity=severity)
    follow_up(later(minutes=10))
    assert (queued(boss), previewed()) == ([], [False])
    fault(severity=Severity.CRITICAL)
    assert_escalates_after(5, boss, later)
    assert previewed() == [True]


def test_a_channel_that_is_told_late_is_reminded_late(team, boss, add_rule, fault, later):
    add_rule(boss, min_severity="high")
    fault(severity=Severity.LOW)
    later(minutes=20)
    fault()
    assert_escalates_after(10, team, later)
    assert_escalates_after(19, boss, later)


def test_a_silence_stops_escalation_but_not_the_end(team, silence, fault, later):
    incident = fault()
    silence()
    follow_up(later(minutes=40))
    actions.resolve(incident, "ana", timezone.now())
    assert queued(team) == ["opened", "resolved"]


@pytest.mark.parametrize("ends_at", [None, "2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"])
def test_a_silence_must_expire_soon(ends_at, silence):
    assert silence(ends_at=ends_at).status_code == 400


def test_a_preview_replays_history_and_sends_nothing(api, member, team, fault, later):
    slow, quick = fault("slow", environment="production"), fault("quick", environment="production")
    fault(environment="staging")
    actions.acknowledge(quick, "ana", later(minutes=5))
    actions.acknowledge(slow, "ana", later(minutes=20))
    before = Delivery.objects.count()
    pages = api.get("/api/v1/alert-rules/preview?environment=production").json()["results"]
    assert {page["incident"]: page["escalated"] for page in pages} == {slow.pk: True, quick.pk: False}
    fields = {"environment": "prod*", "min_severity": "low", "escalate_to": team.pk, "escalate_after_minutes": 15}
    shown = member().post("/p/shop/alerts/rules/new", fields, headers={"HX-Request": "true"})
    assert "sent 2 of 3 pages, and escalated 1" in shown.text
    assert (Delivery.objects.count(), team.rules.count()) == (before, 0)


def test_roles_on_the_pages(team, member, add_rule, fault):
    add_rule(team, worker="other")
    fault()
    viewer, responder = member(Role.VIEWER), member(Role.RESPONDER)
    for tab in ("", "/silences", "/deliveries?channel=x&incident=99999999999999999999"):
        assert viewer.get(f"/p/shop/alerts{tab}").status_code == 200
    assert "No rule matches 1 unresolved incident" in viewer.get("/p/shop/alerts/rules").text
    quiet = {"reason": "deploy", "hours": 1}
    assert [each.post("/p/shop/alerts/silences", quiet).status_code for each in (viewer, responder)] == [403, 302]
    for path in ("", "/rules/new", f"/channels/{team.pk}", f"/channels/{team.pk}/delete"):
        assert responder.post(f"/p/shop/alerts{path}").status_code == 403


def test_the_summary_of_a_flood_reaches_the_rules_of_its_environment(project, add_channel, receiver):
    for name, environment in (("payments", "prod*"), ("anywhere", ""), ("testers", "staging")):
        rule = project.alert_rules.create(name=name, owner=name, environment=environment)
        rule.channels.add(add_channel(receiver.url, name))
    [summary] = overflow.summaries(project.id, {"production"})
    assert {channel.name for channel in Routes(project.id).channels_for(summary)} == {"payments", "anywhere"}
    add_channel(receiver.url, "all")
    assert {channel.name for channel in Routes(project.id).channels_for(summary)} == {"payments", "anywhere", "all"}


def test_a_late_rule_sends_what_is_still_unanswered_and_the_inbox_says_who_knows(
    project, team, add_rule, fault, member, deliver
):
    def inbox():
        return " ".join(re.findall(r'toned bad">(nobody was told|not delivered|paged)', viewer.get(INBOX).text))

    viewer = member(Role.VIEWER)
    add_rule(team, worker="other")
    unanswered, taken = fault(), fault("search")
    actions.acknowledge(taken, "ana", timezone.now())
    follow_up(timezone.now())
    assert (queued(team), inbox()) == ([], "nobody was told")
    add_rule(team)
    for _ in range(2):
        follow_up(timezone.now())
    assert (queued(team, "incident"), inbox()) == ([unanswered.pk], "not delivered")
    deliver()
    assert inbox() == "paged"


def test_a_silence_holds_pages_that_were_waiting_and_drops_those_answered_meanwhile(
    team, receiver, silence, fault, deliver, later
):
    unanswered, over = fault(), fault("search")
    actions.resolve(over, "ana", timezone.now())
    silence()
    deliver()
    assert receiver.requests == []
    follow_up(later(hours=2))
    deliver()
    assert [*team.deliveries.filter(status="delivered").values_list("incident", "event")] == [(unanswered.pk, "opened")]
