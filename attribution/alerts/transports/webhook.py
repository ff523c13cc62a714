"""JSON, signed in the Standard Webhooks scheme."""

import base64
import hmac
import secrets
import time
from typing import Any

from attribution.alerts.escaping import inert
from attribution.alerts.messages import CAUSE_CHARS, Message
from attribution.alerts.models import Delivery
from attribution.alerts.transports.addresses import Target
from attribution.alerts.transports.posting import Poster
from attribution.incidents.models import Incident
from ingest.json_text import json_bytes

SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def signing_key(secret: str) -> bytes:
    if secret.startswith(SECRET_PREFIX):
        return base64.b64decode(secret.removeprefix(SECRET_PREFIX), validate=True)
    return secret.encode()


def send(poster: Poster, target: Target, message: Message) -> None:
    address = target.address
    body, timestamp = json_bytes(_document(message)), str(int(time.time()))
    signature = hmac.digest(signing_key(address.secret), f"{message.id}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "Webhook-Id": message.id,
        "Webhook-Timestamp": timestamp,
        "Webhook-Signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    poster.post(address.url, body, headers)


def _document(message: Message) -> dict[str, Any]:
    return {
        "id": message.id,
        "event": "summary" if message.is_summary else message.event,
        "project": message.channel.project.slug,
        "text": message.text(inert),
        "url": message.url,
        "incidents": [_incident(each, each.incident) for each in message.deliveries if each.incident],
    }


def _incident(delivery: Delivery, incident: Incident) -> dict[str, Any]:
    # Escaped, because receivers often forward these fields to a chat.
    from_traces = ("title", "cause", "environment", "worker", "contract", "kind")
    own = ("id", "url", "state", "severity", "owner", "runbook")
    extent = ("run_count", "first_seen_at", "current_run_count", "began_at")
    return {
        "event": delivery.event,
        **{name: getattr(incident, name) for name in own + extent},
        **{name: inert(getattr(incident, name), CAUSE_CHARS) for name in from_traces},
    }
