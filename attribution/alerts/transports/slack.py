"""Slack, through an incoming webhook, a workflow's webhook or a bot's token."""

import html
from typing import Any
from urllib.parse import urlencode

from attribution.alerts.escaping import inert
from attribution.alerts.messages import Message
from attribution.alerts.models import PAGES, Event
from attribution.alerts.transports.addresses import Target
from attribution.alerts.transports.failures import SendError
from attribution.alerts.transports.posting import NOT_THE_SERVICE, Poster, json_object
from attribution.incidents.models import Severity
from ingest.json_text import json_bytes

_REFUSALS = {
    **dict.fromkeys(("invalid_auth", "token_revoked", "account_inactive"), "Slack does not accept the bot's token."),
    **dict.fromkeys(("channel_not_found", "not_in_channel"), "The bot is not in that Slack channel."),
    "is_archived": "The Slack channel is archived.",
    "missing_scope": "The bot's token lacks a scope.",
    "users_not_found": "No Slack user has that e-mail address.",
}


def send(poster: Poster, target: Target, message: Message) -> None:
    # Apprise has worked out which of Slack's addresses this is.
    slack = target.plugin()
    if slack.workflow_path:
        base = slack.workflow_trigger_url if slack.mode == "trigger" else slack.workflow_url
        poster.post("/".join([base, *slack.workflow_path]), json_bytes({"text": message.text(inert)}))
        return
    for recipient in slack.channels:
        document = _document(message) | (_destination(poster, slack.access_token, recipient) if recipient else {})
        if slack.access_token:
            _call(poster, slack.access_token, "chat.postMessage", json_bytes(document), "application/json")
            continue
        base = slack.webhook_gov_url if slack.mode == "gov-hook" else slack.webhook_url
        if poster.ask(f"{base}/{slack.token_a}/{slack.token_b}/{slack.token_c}", json_bytes(document)) != b"ok":
            raise SendError(NOT_THE_SERVICE)


def _document(message: Message) -> dict[str, Any]:
    wording = message.wording(inert)
    title, text = (html.escape(part, False) for part in (wording.headline, "\n".join([*wording.lines, message.url])))
    return {"attachments": [{"title": title, "fallback": title, "text": text, "color": _colour(message)}]}


def _colour(message: Message) -> str:
    if message.event in PAGES:
        return "danger" if message.severity.rank >= Severity.HIGH.rank else "warning"
    return "good" if message.event == Event.RESOLVED else "#3aa3e3"


def _destination(poster: Poster, token: str, recipient: str) -> dict[str, str]:
    """A recipient is `#channel`, `@user`, `+id` or an e-mail address. `:` adds a thread."""
    if token and "@" in recipient[1:]:
        form = urlencode({"email": recipient}).encode()
        found = _call(poster, token, "users.lookupByEmail", form, "application/x-www-form-urlencoded")
        return {"channel": found["user"]["id"]}
    name, _, thread = recipient.partition(":")
    channel = name.removeprefix("+") if name.startswith(("+", "@", "#")) else f"#{name}"
    return {"channel": channel} | ({"thread_ts": thread} if thread else {})


def _call(poster: Poster, token: str, method: str, body: bytes, content_type: str) -> dict[str, Any]:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": f"{content_type}; charset=utf-8"}
    answer = json_object(poster.ask(f"https://slack.com/api/{method}", body, headers))
    if answer.get("ok") is not True:
        raise SendError(_REFUSALS.get(str(answer.get("error")), "Slack refused the message."))
    return answer
