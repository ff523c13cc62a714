import re
from collections.abc import Iterable
from datetime import datetime
from fnmatch import fnmatchcase

from attribution.alerts.models import Channel, Rule, Selector, Silence
from attribution.analysis.text.words import spellings_among
from attribution.incidents.models import Incident, Severity, Source

FAILING_CHANNEL = "channel_failing"
_SEPARATOR = re.compile(r"(?<=[^\s,])[\s_.-]+(?=[^\s,])")


def selects(selector: Selector, incident: Incident) -> bool:
    return all(
        _matches(patterns, getattr(incident, field)) or (field == "worker" and _is_respelt(patterns, incident.worker))
        for field, patterns in selector.patterns.items()
    )


def applies(rule: Rule, incident: Incident, severity: str) -> bool:
    return Severity(severity).rank >= Severity(rule.min_severity).rank and selects(rule, incident)


def is_silenced(incident: Incident, now: datetime) -> bool:
    active = Silence.objects.filter(project_id=incident.project_id, starts_at__lte=now, ends_at__gt=now)
    return any(selects(silence, incident) for silence in active)


class Routes:
    """A project's channels and rules, read once."""

    def __init__(self, project_id: int) -> None:
        self.channels = list(Channel.objects.filter(project_id=project_id))
        rules = Rule.objects.filter(project_id=project_id).prefetch_related("channels", "escalate_to")
        self.rules = list(rules) if self.channels else []

    @property
    def catch_alls(self) -> set[Channel]:
        """A channel that no rule names gets every incident."""
        escalation_targets = {channel for rule in self.rules for channel in rule.escalate_to.all()}
        return set(self.channels) - _channels_of(self.rules) - escalation_targets

    def rules_for(self, incident: Incident) -> list[Rule]:
        return [rule for rule in self.rules if applies(rule, incident, incident.severity)]

    def channels_for(self, incident: Incident) -> set[Channel]:
        broken = {
            each for each in self.channels if (incident.kind, incident.subject) == (FAILING_CHANNEL, str(each.pk))
        }
        if incident.source == Source.CONDITION:
            # Trouble with Backtrail itself has no owner or environment for a rule to match, and concerns everybody.
            rules = self.rules
        elif incident.is_overflow:
            # An overflow incident covers many workers, so only its environment can be matched.
            name = incident.environment
            rules = [rule for rule in self.rules if not name or _matches(rule.environment or "*", name)]
        else:
            rules = self.rules_for(incident)
        return (self.catch_alls | _channels_of(rules)) - broken


def _channels_of(rules: Iterable[Rule]) -> set[Channel]:
    return {channel for rule in rules for channel in rule.channels.all()}


def _is_respelt(patterns: str, worker: str) -> bool:
    """An incident keeps the spelling that opened it. A pattern keeps its word breaks, so risk_* is not risk*."""
    is_named = bool(worker and spellings_among(patterns.split(","), worker))
    return is_named or _matches(_SEPARATOR.sub("_", patterns), _SEPARATOR.sub("_", worker))


def _matches(patterns: str, name: str) -> bool:
    # Only * is special: names may hold brackets and question marks.
    wanted = [each.strip() for each in patterns.casefold().replace("[", "[[]").replace("?", "[?]").split(",")]
    return any(fnmatchcase(name.casefold(), pattern) for pattern in wanted if pattern)
