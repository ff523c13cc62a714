"""Reads what people paste: the URL that a service gave them, or an Apprise URL.

Apprise only reads addresses here. Its own sending has no deadline, and passes no `Retry-After` on.
"""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, urlsplit

import httpx
from apprise import AppriseAsset
from apprise.exception import AppriseException
from apprise.plugins.dingtalk import NotifyDingTalk
from apprise.plugins.email import NotifyEmail
from apprise.plugins.feishu import NotifyFeishu
from apprise.plugins.lark import NotifyLark
from apprise.plugins.pagerduty import NotifyPagerDuty
from apprise.plugins.slack import NotifySlack
from apprise.plugins.wecombot import NotifyWeComBot
from apprise.plugins.workflows import NotifyWorkflows

from attribution.alerts.encryption import Address
from attribution.alerts.models import Kind

ASSET = AppriseAsset(app_id="Backtrail")


class AddressError(ValueError):
    """The message never quotes the address, which may hold a secret."""


@dataclass(frozen=True, slots=True)
class Service:
    kind: Kind
    plugin: Any
    # Other options of an Apprise URL are ignored: some read local files, fetch keys or switch markup on.
    options: str
    expected: str


SLACK = Service(
    Kind.SLACK,
    NotifySlack,
    "access_token token_a token_b token_c targets mode workflow_path",
    "A Slack webhook URL looks like https://hooks.slack.com/services/T…/B…/….",
)
PAGERDUTY = Service(
    Kind.PAGERDUTY,
    NotifyPagerDuty,
    "integrationkey region_name",
    "For PagerDuty, paste the 32-character integration key, or give it as the secret of the Events API URL.",
)
TEAMS = Service(
    Kind.TEAMS,
    NotifyWorkflows,
    "host port workflow signature power_automate routing_id version",
    "For Teams, paste the whole URL of a Workflows webhook, up to the end of its sig parameter.",
)
EMAIL = Service(
    Kind.EMAIL,
    NotifyEmail,
    "secure host port user password smtp_host from_addr secure_mode targets cc bcc reply_to",
    "For e-mail, write mailtos://USER@SMTP-HOST?from=ADDRESS&to=ADDRESS, and give the password as the secret.",
)
FEISHU = Service(Kind.FEISHU, NotifyFeishu, "token", "A Feishu webhook URL ends in /open-apis/bot/v2/hook/TOKEN.")
LARK = Service(Kind.FEISHU, NotifyLark, "token", FEISHU.expected)
DINGTALK = Service(
    Kind.DINGTALK, NotifyDingTalk, "token secret", "A DingTalk webhook URL ends in /robot/send?access_token=TOKEN."
)
WECOM = Service(Kind.WECOM, NotifyWeComBot, "key", "A WeCom webhook URL ends in /cgi-bin/webhook/send?key=KEY.")
BY_SCHEME = {
    "slack": SLACK,
    "pagerduty": PAGERDUTY,
    "workflow": TEAMS,
    "workflows": TEAMS,
    "mailto": EMAIL,
    "mailtos": EMAIL,
    "feishu": FEISHU,
    "lark": LARK,
    "dingtalk": DINGTALK,
    "wecombot": WECOM,
}
BY_HOST = {
    r"hooks\.slack(-gov)?\.com": SLACK,
    r"events(\.eu)?\.pagerduty\.com": PAGERDUTY,
    r".+\.(logic\.azure\.\w+|powerplatform\.com|(power|apps)platform(\.[\w-]+)?\.(us|cn))": TEAMS,
    r"open\.feishu\.cn": FEISHU,
    r"open\.larksuite\.com": LARK,
    r"oapi\.dingtalk\.com": DINGTALK,
    r"qyapi\.weixin\.qq\.com": WECOM,
}
# Self-hosted bots are recognised by path. Treated as plain webhooks, their refusals (a 200) would count as delivered.
BY_PATH = {"/open-apis/bot/v2/hook/": FEISHU, "/robot/send?": DINGTALK, "/cgi-bin/webhook/send": WECOM}
SECRET_OPTION = {Kind.PAGERDUTY: "integrationkey", Kind.EMAIL: "password", Kind.DINGTALK: "secret"}
PAGERDUTY_KEY = re.compile(r"[A-Za-z0-9]{32}")


@dataclass(frozen=True, slots=True)
class Target:
    address: Address
    service: Service | None = None  # None for a webhook.
    options: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def kind(self) -> Kind:
        return self.service.kind if self.service else Kind.WEBHOOK

    @property
    def pasted_url(self) -> str:
        """Empty for an Apprise URL or a bare key."""
        return self.address.url if re.match("https?://", self.address.url, re.IGNORECASE) else ""

    @property
    def host(self) -> str:
        """Empty for a service whose host is fixed."""
        if self.pasted_url and self.service not in (SLACK, PAGERDUTY):
            return httpx.URL(self.address.url).raw_host.decode()
        if self.service is EMAIL:
            return str(self.plugin().smtp_host)
        return str(self.options.get("host", ""))

    def plugin(self) -> Any:
        """Apprise's reading of the address, with its defaults filled in."""
        assert self.service
        # Apprise insists on a REST API key, which the Events API does not use.
        unused = {"apikey": "unused"} if self.service is PAGERDUTY else {}
        return self.service.plugin(**self.options, **unused, asset=ASSET)


def read(address: Address) -> Target:
    url = address.url
    if PAGERDUTY_KEY.fullmatch(url):
        return Target(address, PAGERDUTY, {"integrationkey": url})
    try:
        if not (service := _service(url)):
            return Target(address)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise AddressError("This is not a valid URL.") from error
    try:
        parsed = _native_options(service, url) if url.lower().startswith("http") else service.plugin.parse_url(url)
        options = {name: value for name, value in (parsed or {}).items() if name in service.options.split()}
        if address.secret and service.kind in SECRET_OPTION:
            options[SECRET_OPTION[service.kind]] = address.secret
        target = Target(address, service, options)
        plugin = target.plugin()
    except (AppriseException, TypeError, ValueError):
        raise AddressError(service.expected) from None
    if isinstance(plugin, NotifyEmail) and (plugin.invalid_targets or not plugin.smtp_host):
        raise AddressError(service.expected)
    return target


def _service(url: str) -> Service | None:
    scheme, separator, _ = url.lower().partition("://")
    if separator and scheme in BY_SCHEME:
        return BY_SCHEME[scheme]
    if (not separator and "@" in url) or scheme in ("smtp", "smtps"):
        raise AddressError(EMAIL.expected)
    if scheme not in ("http", "https") or not separator:
        raise AddressError("Paste a URL that starts with https://, http:// or mailtos://, or a PagerDuty key.")
    parsed = httpx.URL(url)
    if not re.fullmatch(r"[\w.:-]+", parsed.host) or not 0 < (parsed.port or 1) < 2**16 or re.search(r"\s", url):
        raise AddressError("This is not a valid URL.")
    if parsed.host.endswith((".webhook.office.com", "outlook.office.com")):
        raise AddressError(f"This is an Office 365 connector, which Workflows has replaced. {TEAMS.expected}")
    by_host = (service for pattern, service in BY_HOST.items() if re.fullmatch(pattern, parsed.host))
    return next(by_host, None) or next((service for path, service in BY_PATH.items() if path in url), None)


def _native_options(service: Service, url: str) -> dict[str, Any] | None:
    """Parses a service's own URL. Apprise can do that only for Slack and Teams."""
    parts = urlsplit(url)
    if service is PAGERDUTY:
        key = PAGERDUTY_KEY.search(parts.path)
        return {"integrationkey": key and key[0], "region_name": "eu" if ".eu." in parts.netloc.lower() else "us"}
    if service.kind == Kind.FEISHU:
        return {"token": parts.path.partition("/bot/v2/hook/")[2].strip("/")}
    if service is DINGTALK:
        return {"token": parse_qs(parts.query).get("access_token", [""])[0]}
    if service is WECOM:
        return {"key": parse_qs(parts.query).get("key", [""])[0]}
    found: dict[str, Any] | None = service.plugin.parse_native_url(url)
    return found
