"""PagerDuty's Events API v2."""

from collections.abc import Iterator
from typing import Any

from django.db.models import F

from attribution.alerts.escaping import inert
from attribution.alerts.messages import Message
from attribution.alerts.models import Channel, Delivery, Event
from attribution.alerts.transports.addresses import Target
from attribution.alerts.transports.posting import Poster
from attribution.incidents.models import Incident, Severity
from ingest.json_text import json_bytes

PAGER_SEVERITIES = {
    Severity.LOW: "info",
    Severity.MEDIUM: "warning",
    Severity.HIGH: "error",
    Severity.CRITICAL: "critical",
}
PAGER_SUMMARY_CHARS = 1024


def send(poster: Poster, target: Target, message: Message) -> None:
    pager = target.plugin()
    host = "events.eu.pagerduty.com" if pager.region_name == "eu" else "events.pagerduty.com"
    for event in _events(message):
        poster.post(f"https://{host}/v2/enqueue", json_bytes({"routing_key": pager.integration_key, **event}))


def _events(message: Message) -> Iterator[dict[str, Any]]:
    incident = message.incidents[0] if len(message.incidents) == 1 else None
    subjects = [str(incident.pk) if incident and not message.deliveries[0].summary_id else message.id]
    if message.event != Event.RESOLVED:
        wording = message.wording(inert)
        yield {
            "event_action": "trigger",
            "dedup_key": _key(message.channel, subjects[0]),
            "client": "Backtrail",
            "links": [{"href": message.url}],
            "payload": {
                "summary": f"{wording.headline}. {wording.cause}"[:PAGER_SUMMARY_CHARS],
                "severity": PAGER_SEVERITIES[message.severity],
                "source": "Backtrail",
                "component": message.channel.project.slug,
                "custom_details": {"details": "\n".join(wording.details), "url": message.url},
            },
        }
    elif incident:
        subjects += _finished_summaries(message.deliveries[0])
    if message.event in (Event.RESOLVED, Event.TEST):
        for subject in subjects:
            yield {"event_action": "resolve", "dedup_key": _key(message.channel, subject)}


def _finished_summaries(ending: Delivery) -> list[str]:
    """The summaries whose incidents have now all ended, so that their alerts can be closed."""
    carried = ending.channel.deliveries.exclude(summary_id="")
    summaries = set(carried.filter(incident=ending.incident, episode=ending.episode).values_list("summary_id"))
    still_open = carried.filter(incident__in=Incident.objects.active(), episode=F("incident__opened_at"))
    return [summary for (summary,) in summaries if not still_open.filter(summary_id=summary).exists()]


def _key(channel: Channel, subject: str) -> str:
    return f"backtrail-{channel.uid.hex[:12]}-{subject}"
