"""The inbox's order and response times."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from statistics import median

from django.db.models import Case, Q, QuerySet, When

from attribution.incidents.episodes import RETURNS, earlier_episodes
from attribution.incidents.models import Incident, Severity


def by_impact(incidents: QuerySet[Incident], now: datetime) -> QuerySet[Incident]:
    return incidents.order_by(
        Case(When(resolved_at__isnull=False, then=2), When(snoozed_until__gt=now, then=1), default=0),
        Case(*(When(severity=severity, then=-severity.rank) for severity in Severity)),
        Case(When(Q(paged_at=None), then=1), default=0),
        "-bad_count",
        "-run_count",
        "-pk",
    )


def response_times(incidents: QuerySet[Incident], start: datetime, end: datetime) -> list[tuple[float | None, int]]:
    """The medians to acknowledge and to resolve. Responses from before a regression count too."""
    to_acknowledge = [each.time_to_acknowledge for each in incidents.filter(acknowledged_at__range=(start, end))]
    to_resolve = [each.time_to_resolve for each in incidents.filter(resolved_at__range=(start, end))]
    returned = incidents.filter(entries__change__in=RETURNS, opened_at__gte=start).distinct()
    for incident in returned.prefetch_related("entries"):
        for past in earlier_episodes(incident):
            if past.acknowledgement and start <= past.acknowledgement.at <= end:
                to_acknowledge.append(past.time_to_acknowledge)
            if past.ending and start <= past.ending.at <= end:
                to_resolve.append(past.time_to_resolve)
    return [_median(to_acknowledge), _median(to_resolve)]


def _median(times: Iterable[timedelta | None]) -> tuple[float | None, int]:
    """In seconds, with the number of incidents that have such a time."""
    known = [time.total_seconds() for time in times if time is not None]
    return median(known) if known else None, len(known)
