import logging

import pytest

from attribution.alerts import outbox
from attribution.alerts.encryption import Address
from attribution.alerts.models import Attempt, Channel
from attribution.alerts.transports import addresses, outbound_guard
from attribution.projects.models import AuditEntry
from tests.support.receivers import MailReceiver

TOKEN = "veryPrivateToken123"
SLACK = f"https://hooks.slack.com/services/T0AAA/B0BBB/{TOKEN}"


def post_channel(api, url, **more):
    return api.post("/api/v1/channels", {"name": "x", "url": url, **more}, "application/json")


@pytest.mark.parametrize(
    "address",
    "10.1.2.3 172.16.0.9 192.168.1.1 127.9.9.9 169.254.7.7 100.64.0.1 0.0.0.0 224.0.0.9 ::1 :: fd12::1 fe80::1%1"  # noqa: SIM905
    " fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1".split(),
)
def test_addresses_off_the_public_internet_are_not_permitted(address):
    assert not outbound_guard.is_permitted("host.test", address)


def test_the_setting_allows_names_addresses_and_networks(settings):
    settings.OUTBOUND_ALLOW = ["Mail.Corp.test", "10.1.0.0/16", "[fd12::1]"]
    assert outbound_guard.is_permitted("mail.corp.test", "192.168.0.4")
    assert outbound_guard.is_permitted("other.test", "10.1.2.3")
    assert outbound_guard.is_permitted("other.test", "fd12::1")
    assert outbound_guard.is_permitted("other.test", "11.22.33.44")
    assert not outbound_guard.is_permitted("other.test", "10.2.0.1")


@pytest.mark.parametrize(
    "url",
    [
        "http://127.0.0.1:{port}/",
        "http://2130706433:{port}/",
        "http://[::ffff:127.0.0.1]:{port}/",
        "http://public.test@inside.test:{port}/",
        "mailto://bot@example.com:{port}?smtp=inside.test",
        "workflows://inside.test:{port}/abc/def",
    ],
)
def test_a_loopback_target_is_refused_however_it_is_spelled(url, api, receiver, names, settings):
    settings.OUTBOUND_ALLOW, names["inside.test"] = [], "127.0.0.1"
    answer = post_channel(api, url.format(port=receiver.port))
    assert (answer.status_code, Channel.objects.count(), receiver.requests) == (400, 0, [])
    assert "BACKTRAIL_OUTBOUND_ALLOW" in answer.json()["detail"]


@pytest.mark.parametrize("url", ["http://turning.test:{http}/", "mailto://bot@turning.test:{mail}"])
def test_a_name_that_turns_private_after_its_check_is_not_connected_to(url, add_channel, listen, names, settings):
    http, mail = listen(), listen(MailReceiver)
    channel = add_channel(url.format(http=http.port, mail=mail.port))
    settings.OUTBOUND_ALLOW, names["turning.test"] = [], iter(["unknown.test", "127.0.0.1"]).__next__
    assert "127.0.0.1 is a private" in outbox.send_test(channel)
    assert http.requests == mail.commands == []


def test_the_hosts_that_apprise_picks_are_guarded_too(add_channel, service, settings):
    settings.OUTBOUND_ALLOW = []
    assert "127.0.0.1 is a private" in outbox.send_test(add_channel(SLACK))
    assert service.requests == []


@pytest.mark.parametrize("is_slack", [False, True])
def test_a_redirect_is_not_followed(is_slack, add_channel, service, receiver):
    service.statuses, service.answer_headers = [307], {"Location": receiver.url}
    assert "Redirects are not followed" in outbox.send_test(add_channel(SLACK if is_slack else service.url))
    assert receiver.requests == []


@pytest.mark.parametrize("is_slack", [False, True])
def test_a_secret_is_in_no_log_row_page_or_answer(is_slack, api, member, service, fault, deliver, caplog):
    caplog.set_level(logging.DEBUG)
    service.statuses, service.answer = [404], f"no such hook: {TOKEN}".encode()
    url, admin = SLACK if is_slack else f"{service.url}/{TOKEN}", member()
    created = post_channel(api, url)
    fault()
    deliver()
    assert Channel.objects.get().last_error == "The receiver answered 404 Not Found."
    pages = ["alerts", "alerts/deliveries", f"alerts/channels/{created.json()['id']}"]
    seen = [
        caplog.text,
        created.text,
        post_channel(api, f"slack://{TOKEN}").text,
        admin.post("/p/shop/alerts", {"name": "", "url": url, "secret": TOKEN}).text,
        *(admin.get(f"/p/shop/{page}").text for page in pages),
        *(api.get(f"/api/v1/{path}").text for path in ("channels", "deliveries")),
        *(str(list(model.objects.values())) for model in (Channel, Attempt, AuditEntry)),
    ]
    assert [text for text in seen if TOKEN in text or "whsec_" in text.replace(created.text, "")] == []


def test_a_changed_secret_key_is_explained_and_can_be_mended(api, add_channel, receiver, settings):
    channel = add_channel(receiver.url)
    settings.SECRET_KEY = "another"
    assert "Enter it again" in outbox.send_test(channel)
    assert api.patch(f"/api/v1/channels/{channel.pk}", {"url": receiver.url}, "application/json").json()[
        "signing_secret"
    ]
    assert api.post(f"/api/v1/channels/{channel.pk}/test").json() == {"delivered": True, "error": None}


def test_a_mail_password_does_not_follow_a_new_url(api, add_channel, listen):
    mail = listen(MailReceiver)
    url = f"mailto://bot@127.0.0.1:{mail.port}?from=bt@example.com"
    channel = add_channel(url, secret=TOKEN)
    api.patch(f"/api/v1/channels/{channel.pk}", {"url": f"{url}&to=me@example.com"}, "application/json")
    assert api.post(f"/api/v1/channels/{channel.pk}/test").json()["delivered"]
    assert not [command for command in mail.commands if command.startswith("AUTH")]


def test_options_that_read_files_or_switch_markup_on_are_ignored(tmp_path):
    target = addresses.read(Address(f"{SLACK}?template={tmp_path}/t.json&format=markdown&verify=no&redirect=yes"))
    assert target.options.keys().isdisjoint({"template", "format", "verify", "redirect"})


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("hooks.slack.com/services/a/b/c", "starts with https://"),
        ("json://example.test", "starts with https://"),
        ("team@example.com", "mailtos://"),
        ("mailto:team@example.com", "mailtos://"),
        ("mailtos://bot@example.test?to=nobody", "mailtos://"),
        ("https://hooks.slack.com/services/T0AAA", "Slack webhook URL"),
        ("https://events.pagerduty.com/v2/enqueue", "integration key"),
        ("https://corp.webhook.office.com/webhookb2/abc", "Workflows"),
        ("https://oapi.dingtalk.com/robot/send", "access_token"),
        ("https://qyapi.weixin.qq.com/cgi-bin/webhook/send", "key=KEY"),
        ("https://example.test:99999/", "not a valid URL"),
        ("https://[oops/", "not a valid URL"),
        ("https://", "not a valid URL"),
    ],
)
def test_a_wrong_url_gets_advice(url, advice, api):
    answer = post_channel(api, url)
    assert answer.status_code == 400
    assert advice in answer.json()["detail"]
