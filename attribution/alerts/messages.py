from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from django.conf import settings
from django.urls import reverse

from attribution.alerts.escaping import Escape
from attribution.alerts.models import PAGES, Channel, Delivery, Event
from attribution.analysis.excerpts import sentence
from attribution.incidents.episodes import earlier_episodes
from attribution.incidents.models import Entry, Incident, Severity
from attribution.web import formats
from ingest.values import content_id

NAME_CHARS, TITLE_CHARS, CAUSE_CHARS = 60, 140, 400
LISTED_IN_SUMMARY = 5


@dataclass(frozen=True, slots=True)
class Wording:
    headline: str
    cause: str
    details: list[str]

    @property
    def lines(self) -> list[str]:
        return [f"Cause: {self.cause}", *self.details]


@dataclass(frozen=True, slots=True)
class Message:
    """One delivery, or a summary of several. A summary never mixes pages with acknowledgements or resolutions."""

    channel: Channel
    deliveries: Sequence[Delivery]

    @property
    def id(self) -> str:
        """The same on every retry. A pager's summary keeps it even if some of its pages were dropped meanwhile."""
        if self.channel.is_pager and (tried_as := self.deliveries[0].summary_id):
            return tried_as
        return content_id(str(self.channel.uid), *sorted(str(delivery.pk) for delivery in self.deliveries))

    @property
    def is_summary(self) -> bool:
        return len(self.deliveries) > 1

    @property
    def event(self) -> Event:
        return Event(self.deliveries[0].event)

    @property
    def incidents(self) -> list[Incident]:
        return [delivery.incident for delivery in self.deliveries if delivery.incident]

    @property
    def severity(self) -> Severity:
        severities = (Severity(incident.severity) for incident in self.incidents)
        return max(severities, key=lambda severity: severity.rank, default=Severity.LOW)

    @property
    def url(self) -> str:
        if len(self.incidents) == 1:
            return self.incidents[0].url
        page = "incidents:list" if self.incidents else "alerts:channels"
        return settings.PUBLIC_URL + reverse(page, args=[self.channel.project.slug])

    def text(self, escape: Escape) -> str:
        wording = self.wording(escape)
        return "\n".join([wording.headline, *wording.lines, self.url])

    def wording(self, escape: Escape) -> Wording:
        """Every text that came from outside passes through `escape`."""
        # Feishu and DingTalk robots can be set to accept only messages with a keyword.
        origin = f"Backtrail, project {escape(self.channel.project.name, NAME_CHARS, keep_links=True)}"
        if not self.incidents:
            cause = f"Someone tested the channel {escape(self.channel.name, NAME_CHARS)}, and nothing is wrong."
            return Wording("Test alert", cause, [origin])
        if self.is_summary:
            return self._summary(escape, origin)
        delivery, incident = self.deliveries[0], self.incidents[0]
        details = [*_reason_lines(delivery, incident, escape), " · ".join([*_facts(incident, escape), origin])]
        if self.event in PAGES and incident.runbook.startswith(("https://", "http://")):
            details.append(f"Runbook: {_link(incident.runbook)}")
        return Wording(_headline(delivery, incident, escape), _cause(incident, escape), details)

    def _summary(self, escape: Escape, origin: str) -> Wording:
        total = formats.count(len(self.deliveries))
        what = "need attention" if self.event in PAGES else "were acknowledged or resolved"
        details = [
            f"{_headline(delivery, incident, escape)} {incident.url}"
            for delivery, incident in list(zip(self.deliveries, self.incidents, strict=True))[:LISTED_IN_SUMMARY]
        ]
        if (rest := len(self.deliveries) - LISTED_IN_SUMMARY) > 0:
            details.append(f"And {formats.count(rest)} more.")
        cause = f"The most severe: {_cause(self.incidents[0], escape)}"
        return Wording(f"{total} more incidents {what}", cause, [*details, origin])


def clock(moment: datetime) -> str:
    return f"{moment:%b %-d, %H:%M} UTC"


def _headline(delivery: Delivery, incident: Incident, escape: Escape) -> str:
    severity = incident.severity.capitalize()
    labels = {
        Event.OPENED: severity,
        Event.REGRESSED: f"{severity}, regressed",
        Event.SEVERITY_RAISED: f"Now {incident.severity}",
        Event.ESCALATED: f"{severity}, still unacknowledged",
    }
    event = Event(delivery.event)
    return f"{labels.get(event, event.label)}: {escape(incident.title, TITLE_CHARS)}"


def _cause(incident: Incident, escape: Escape) -> str:
    return sentence(escape(incident.cause or incident.title, CAUSE_CHARS))


def _facts(incident: Incident, escape: Escape) -> list[str]:
    since = clock(incident.began_at)
    count = incident.current_run_count
    runs = f"{formats.count(count)} run{'s' * (count != 1)}, since {since}"
    if count != incident.run_count:
        runs += f" ({formats.count(incident.run_count)} in all, since {clock(incident.first_seen_at)})"
    named = {
        "Environment": escape(incident.environment, NAME_CHARS),
        "Owner": escape(incident.owner, NAME_CHARS, keep_links=True),
    }
    return [
        runs if incident.has_runs else f"Since {since}",
        *(f"{label} {text}" for label, text in named.items() if text),
    ]


def _reason_lines(delivery: Delivery, incident: Incident, escape: Escape) -> list[str]:
    """The lines that say why the incident paged, or who acknowledged or resolved it."""
    if delivery.event in PAGES:
        why = [escape(incident.paging_reason, CAUSE_CHARS)] if incident.paging_reason not in incident.cause else []
        return why + (_last_time(incident, escape) if delivery.event == Event.REGRESSED else [])
    if not (entry := delivery.entry):
        return []
    return [f"{_who_did_what(entry, escape)}. {escape(entry.text, TITLE_CHARS)}".strip()]


def _last_time(incident: Incident, escape: Escape) -> list[str]:
    answers = [entry for past in earlier_episodes(incident)[-1:] for entry in (past.acknowledgement, past.ending)]
    told = " ".join(f"{_who_did_what(entry, escape)} on {clock(entry.at)}." for entry in answers if entry)
    return [f"Last time: {told}"] if told else []


def _who_did_what(entry: Entry, escape: Escape) -> str:
    return f"{entry.get_change_display()} by {escape(entry.actor, NAME_CHARS, keep_links=True) or 'Backtrail'}"


def _link(url: str) -> str:
    return quote(url[:500], safe=":/?#&=%+,;")
