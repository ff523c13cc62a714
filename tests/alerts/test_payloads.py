import base64
import hmac
import json
import re

import httpx
import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from attribution.alerts import outbox
from attribution.alerts.escaping import inert, plain
from attribution.incidents import actions
from attribution.incidents.owners import set_profile
from tests.alerts.documented import DINGTALK, FEISHU, LARK, OLDER_TEAMS, PAGER_KEY, SLACK, TEAMS, WECOM
from tests.support.receivers import MailReceiver

HOSTILE = (
    '<!channel> <@U1> @here <at>ceo</at> <at user_id="all">x</at> @13800000000 *loud* _soft_ `code`'
    " [pay](https://evil.test/x) &lt;!here&gt; {{DATE(2020)}}\r\nBcc: x@evil.test \u202e"
)


def test_slack_gets_the_cause_the_owner_and_the_link(project, add_channel, service, fault, deliver):
    set_profile(project.id, "pricing", "payments@example.com", "https://wiki.example.com/run_book")
    add_channel(SLACK)
    incident = fault(environment="production")
    deliver()
    (attachment,) = service.documents[0]["attachments"]
    assert attachment["title"] == "High: pricing breaks its contract"
    cause, facts, runbook, link = attachment["text"].splitlines()
    assert cause == "Cause: It said 7.3, above the maximum of 1."
    assert "Environment production · Owner payments@example.com" in facts
    assert (runbook, link) == ("Runbook: https://wiki.example.com/run_book", incident.url)


def test_a_page_says_why_it_was_sent(project, add_channel, service, fault, deliver):
    add_channel(SLACK)
    fault()
    project.incidents.update(paging_reason="A task waits for a person.")
    deliver()
    assert service.documents[0]["attachments"][0]["text"].splitlines()[1] == "A task waits for a person."


@pytest.mark.parametrize("url", [SLACK, TEAMS, OLDER_TEAMS, FEISHU, LARK, DINGTALK, WECOM])
def test_a_pasted_url_is_the_one_called_and_trace_text_is_inert_there(url, add_channel, service, fault, deliver):
    channel = add_channel(url)
    incident = fault(HOSTILE, cause=HOSTILE, environment=HOSTILE)
    deliver()
    assert channel.deliveries.get().status == "delivered"
    (request,) = service.requests
    assert request.headers["x-meant-for"] == url.replace(":443", "")
    text = json.dumps(request.json, ensure_ascii=False)
    assert incident.url in text
    assert "Backtrail, project" in text
    assert "ceo" in text
    assert not re.search(
        r"[<>*`\u202e]|@here|@138|_soft|\]\(https|://evil|evil\.test|&(amp;)?lt|\{\{D|nBcc|mention", text
    )


def test_a_webhook_and_a_pager_get_inert_text_too(add_channel, service, receiver, fault, deliver):
    add_channel(receiver.url), add_channel(PAGER_KEY)
    fault(HOSTILE, cause=HOSTILE)
    deliver()
    for (document,) in (receiver.documents, service.documents):
        assert not re.search(r"[<>]|@here|://evil|evil\.test", json.dumps(document))


@given(st.lists(st.sampled_from([*"<>@&;#*_`[]():/ \n\x00\u200bab1{", "lt", "http", "here"])).map("".join))
def test_no_text_survives_as_markup(text):
    assert not re.search(r"[<>*`\n\x00\u200b]|(^| )[@_]|\]\(|://|&#?\w+;|\{\{", inert(text, 400))


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("pay at evil.example/login now", "pay at evil·example/login now"),
        ("WWW.Evil.co", "WWW·Evil·co"),
        ("evil.\u200bcom", "evil·com"),
        ("evil。com and пример.рф", "evil·com and пример·рф"),
        ("203.0.113.7/x", "203·0·113·7/x"),
        ("HTTPS://evil", "HTTPS[:]//evil"),
        ("http:evil or tel:+15550100", "http[:]evil or tel[:]+15550100"),
        (r"\\evil", "⧵⧵evil"),
    ],
)
def test_nothing_that_a_client_would_link_survives(text, sent):
    assert plain(text, 400) == inert(text, 400) == sent


def test_ordinary_text_is_left_as_it_is():
    text = 'fraud_agent set items[0].price to "7.3" (R&D, 14:02:11) in v1.2.3, e.g. today. 订单错误。请重试 5%'
    assert inert(text, 400) == text


def test_a_pager_alert_opens_and_closes_under_one_key(add_channel, service, fault, deliver):
    add_channel(f"https://events.eu.pagerduty.com/integration/{PAGER_KEY}/enqueue")
    incident = fault()
    actions.acknowledge(incident, "ana", timezone.now())
    actions.resolve(incident, "ana", timezone.now())
    deliver()
    trigger, resolve = service.documents
    assert service.requests[0].headers["x-meant-for"] == "https://events.eu.pagerduty.com/v2/enqueue"
    assert (trigger["event_action"], trigger["routing_key"]) == ("trigger", PAGER_KEY)
    assert trigger["links"] == [{"href": incident.url}]
    assert trigger["payload"]["summary"] == "High: pricing breaks its contract. It said 7.3, above the maximum of 1."
    assert (trigger["payload"]["severity"], trigger["payload"]["source"]) == ("error", "Backtrail")
    assert resolve == {"routing_key": PAGER_KEY, "event_action": "resolve", "dedup_key": trigger["dedup_key"]}


def test_a_test_leaves_no_pager_alert_open(add_channel, service):
    assert outbox.send_test(add_channel("https://events.pagerduty.com/v2/enqueue", secret=PAGER_KEY)) == ""
    assert [document["event_action"] for document in service.documents] == ["trigger", "resolve"]
    assert len({document["dedup_key"] for document in service.documents}) == 1


def test_mail_is_plain_text_that_no_trace_can_add_a_header_to(add_channel, listen, fault, deliver):
    mail = listen(MailReceiver)
    add_channel(f"mailto://bot@127.0.0.1:{mail.port}?from=bt@example.com&to=team@example.com", secret="p@ss/word")
    incident = fault("pricing\r\nBcc: x@evil.test", cause="It said <b>7.3</b>, see https://evil.test")
    deliver()
    (sent,) = mail.mails
    assert sent["Subject"] == "High: pricing Bcc: x@evil·test breaks its contract"
    assert (sent["To"], sent["Bcc"], sent.get_content_type()) == ("team@example.com", None, "text/plain")
    lines = sent.get_content().splitlines()
    assert (lines[0], lines[-1]) == ("Cause: It said <b>7.3</b>, see https[:]//evil·test.", incident.url)
    assert f"AUTH PLAIN {base64.b64encode(b'%cbot%cp@ss/word' % (0, 0)).decode()}" in mail.commands


def test_a_refused_mail_login_is_named(add_channel, listen):
    mail = listen(MailReceiver)
    mail.answers["AUTH"] = "535 wrong password"
    channel = add_channel(f"mailto://bot:secret@127.0.0.1:{mail.port}?from=bt@example.com")
    assert outbox.send_test(channel) == "The mail server answered 535."


@pytest.mark.parametrize("url", [FEISHU, LARK])
def test_feishu_is_signed_only_if_it_has_a_secret(url, add_channel, service):
    assert not outbox.send_test(add_channel(url, secret="bot-secret"))
    assert not outbox.send_test(add_channel(url, "unsigned"))
    signed, unsigned = service.documents
    expected = hmac.digest(f"{signed['timestamp']}\nbot-secret".encode(), b"", "sha256")
    assert base64.b64decode(signed["sign"]) == expected
    assert unsigned.keys() == {"msg_type", "content"}


def test_dingtalk_is_signed_with_its_secret(add_channel, service):
    outbox.send_test(add_channel(DINGTALK, secret="SEC123"))
    query = httpx.URL(service.requests[0].headers["x-meant-for"]).params
    assert base64.b64decode(query["sign"]) == hmac.digest(b"SEC123", f"{query['timestamp']}\nSEC123".encode(), "sha256")


def test_a_webhook_can_be_verified_with_the_secret_given_once(api, receiver, fault, deliver):
    created = api.post("/api/v1/channels", {"name": "hook", "url": receiver.url}, "application/json").json()
    incident = fault()
    deliver()
    ((_, headers, body),) = receiver.requests
    key = base64.b64decode(created["signing_secret"].removeprefix("whsec_"))
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    document = json.loads(body)
    assert (document["event"], document["url"]) == ("opened", incident.url)
    assert document["incidents"][0]["cause"] == incident.cause
