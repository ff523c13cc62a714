"""An Adaptive Card, for the webhook of a Teams workflow."""

from urllib.parse import urlencode

from attribution.alerts.escaping import inert
from attribution.alerts.messages import Message
from attribution.alerts.transports.addresses import Target
from attribution.alerts.transports.posting import Poster
from ingest.json_text import json_bytes


def send(poster: Poster, target: Target, message: Message) -> None:
    wording = message.wording(inert)
    text = "\n\n".join([*wording.lines, f"[Open in Backtrail]({message.url})"])
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": [
            {"type": "TextBlock", "text": wording.headline, "wrap": True, "weight": "Bolder", "size": "Large"},
            {"type": "TextBlock", "text": text, "wrap": True},
        ],
        "msteams": {"width": "full"},
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    poster.post(target.pasted_url or _url(target), json_bytes({"type": "message", "attachments": [attachment]}))


def _url(target: Target) -> str:
    """What a `workflows://` address stands for."""
    flow = target.plugin()
    base = f"https://{flow.host}:{flow.port or 443}"
    if flow.power_automate:
        base += "/powerautomate/automations/direct" + (f"/cu/{flow.routing_id}" if flow.routing_id else "")
    query = {"api-version": flow.api_version, "sp": "/triggers/manual/run", "sv": "1.0", "sig": flow.signature}
    return f"{base}/workflows/{flow.workflow}/triggers/manual/paths/invoke?{urlencode(query)}"
