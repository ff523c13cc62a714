"""Each service, against a receiver that replies as the service documents."""

import importlib
import time

import pytest
from django.apps import apps
from django.utils import timezone
from django.utils.http import http_date

from attribution.alerts import outbox, pacing
from attribution.alerts.encryption import Address, seal
from attribution.alerts.models import Channel
from attribution.alerts.transports import deadline
from attribution.incidents import actions
from tests.alerts.documented import DINGTALK, FEISHU, PAGER_KEY, SLACK, SLACK_BOT_TOKEN, TEAMS, WECOM
from tests.support.receivers import MailReceiver, Trickler

SLACK_BOT = f"slack://{SLACK_BOT_TOKEN}/#alerts"
PASTED = [SLACK, PAGER_KEY, TEAMS, FEISHU, DINGTALK, WECOM]


@pytest.mark.parametrize("url", [*PASTED, SLACK_BOT])
def test_long_pages_a_summary_and_an_end_are_all_accepted(url, add_channel, service, fault, deliver, monkeypatch):
    monkeypatch.setattr(pacing, "MESSAGES_FOR_PEOPLE", 1)
    channel = add_channel(url)
    first, *_ = [fault(f"{number}{'订单' * 100}", cause="错误" * 500) for number in range(7)]
    deliver()
    actions.resolve(first, "ana", timezone.now())
    deliver()
    assert list(channel.deliveries.values_list("status", flat=True)) == ["delivered"] * 8
    assert first.url in service.requests[0].body.decode()


@pytest.mark.parametrize(
    ("url", "called"),
    [
        ("slack://T0AAA/B0BBB/notARealToken", SLACK),
        (f"slack://{SLACK_BOT_TOKEN}/ana@example.com", "https://slack.com/api/chat.postMessage"),
        (SLACK.replace("slack.com", "slack-gov.com"),) * 2,
        ("https://hooks.slack.com/triggers/T0AAA/123/abc",) * 2,
        ("https://hooks.slack.com/workflows/T0AAA/A0BBB/123/abc",) * 2,
        (f"pagerduty://{PAGER_KEY}@unused?region=eu", "https://events.eu.pagerduty.com/v2/enqueue"),
        ("workflows://flow.example.com/abc123/notAReal-Sig_1", "https://flow.example.com/workflows/abc123/triggers/"),
        ("feishu://1111-aaaa-2222", FEISHU),
        ("dingtalk://abc123def", DINGTALK),
        ("wecombot://1111-aaaa-2222", WECOM),
        (WECOM.replace("qyapi.weixin.qq.com", "im.example.com"),) * 2,
    ],
)
def test_other_forms_of_an_address_reach_their_service(url, called, add_channel, service):
    assert outbox.send_test(add_channel(url)) == ""
    assert service.requests[-1].headers["x-meant-for"].startswith(called)


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        (f"{SLACK}0", "404 Not Found"),
        (f"{SLACK_BOT}0", "not in that Slack channel"),
        ("slack://xoxb-2-revoked/#alerts", "does not accept the bot's token"),
        (PAGER_KEY[::-1], "400 Bad Request"),
        (f"{TEAMS}0", "401 Unauthorized"),
        (f"{FEISHU}0", "19001. The bot has been removed"),
        (f"{DINGTALK}0", "300001"),
        (f"{WECOM}0", "93000. The bot has been removed"),
        (f"{WECOM}0".replace("qyapi.weixin.qq.com", "im.example.com"), "93000"),
    ],
)
def test_a_refusal_is_a_failure_with_its_reason(url, reason, add_channel, service, fault, deliver):
    channel = add_channel(url)
    fault()
    deliver()
    channel.refresh_from_db()
    assert (channel.deliveries.get().status, channel.state) == ("waiting", "failing")
    assert reason in channel.last_error


@pytest.mark.parametrize("answer", [b"<html>Sign in</html>", b"{}"])
@pytest.mark.parametrize("url", [SLACK, FEISHU, DINGTALK, WECOM])
def test_a_200_from_something_else_is_no_delivery(url, answer, add_channel, service):
    service.answer = answer
    assert "not that of this service" in outbox.send_test(add_channel(url))


@pytest.mark.parametrize(
    ("url", "throttle"),
    [
        *((url, "seconds") for url in (SLACK, SLACK_BOT, PAGER_KEY, TEAMS, "https://example.com/hook")),
        (SLACK, "date"),
        (WECOM, "code"),
    ],
)
def test_a_throttled_channel_rests_as_long_as_it_is_asked_to(
    url, throttle, add_channel, service, fault, deliver, later
):
    channel = add_channel(url)
    fault("a"), fault("b")
    if throttle == "code":
        service.answer = b'{"errcode": 45009}'
    else:
        service.statuses = [429]
        service.answer_headers = {"Retry-After": http_date(time.time() + 75) if throttle == "date" else "60"}
    for seconds, expected in ((0, 1), (45, 1), (35, 3)):
        later(seconds=seconds)
        deliver()
        service.answer = None
        assert len(service.requests) == expected
    assert set(channel.deliveries.values_list("status", flat=True)) == {"delivered"}


@pytest.mark.parametrize(
    ("url", "opening"),
    [
        ("http://127.0.0.1:{}/hook", b"HTTP/1.1 200 OK\r\nX-Slow: "),
        ("http://127.0.0.1:{}/cgi-bin/webhook/send?key=a", b"HTTP/1.1 200 OK\r\n\r\n{"),
        ("https://127.0.0.1:{}/hook", b"\x16\x03\x03\x30\x00"),
        ("mailto://bot@127.0.0.1:{}?from=bt@example.com", b"220 "),
        ("mailto://bot@127.0.0.1:{}?from=bt@example.com", b"220 ready\r\n250-"),
    ],
)
def test_a_receiver_that_trickles_is_cut_off(url, opening, add_channel, listen, fault, deliver, monkeypatch):
    monkeypatch.setattr(deadline, "ATTEMPT_SECONDS", 0.4)
    trickler = listen(Trickler)
    trickler.opening = opening
    channel = add_channel(url.format(trickler.port))
    fault()
    deliver()
    channel.refresh_from_db()
    assert (channel.state, channel.last_error) == ("failing", "The receiver had not finished its answer after 0.4 s.")
    assert trickler.hung_up.wait(30)


def test_mail_reaches_every_recipient_and_names_no_blind_one(add_channel, listen):
    mail = listen(MailReceiver)
    query = "from=bt@example.com&to=a@example.com,b@example.com&bcc=c@example.com"
    assert outbox.send_test(add_channel(f"mailto://127.0.0.1:{mail.port}?{query}")) == ""
    assert [command[9] for command in mail.commands if command.upper().startswith("RCPT")] == ["a", "b", "c"]
    assert "c@example.com" not in str(mail.mails[0])


@pytest.mark.parametrize(
    ("scheme", "answers", "reason"),
    [
        ("mailto", {"RCPT": "550 no such user"}, "The mail server answered 550 for a recipient."),
        ("mailto", {"DATA": "451 try later"}, "The mail server answered 451."),
        ("mailtos", {}, "The mail server does not offer STARTTLS."),
    ],
)
def test_a_mail_servers_refusal_is_named(scheme, answers, reason, add_channel, listen):
    mail = listen(MailReceiver)
    mail.answers |= answers
    assert outbox.send_test(add_channel(f"{scheme}://127.0.0.1:{mail.port}?from=bt@example.com")) == reason


def test_a_wecom_address_that_was_saved_as_a_webhook_becomes_a_wecom_channel(project, service):
    Channel.objects.create(project=project, name="old", kind="webhook", sealed=seal(Address(WECOM, "whsec_AAAA")))
    importlib.import_module("attribution.alerts.migrations.0002_wecom").recognise_bots(apps, None)
    channel = Channel.objects.get()
    assert (channel.kind, outbox.send_test(channel)) == ("wecom", "")
