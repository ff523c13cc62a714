from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings

from attribution.projects.models import Project
from attribution.sources.models import Arrivals, PullState, Rejection, Source
from attribution.web.timerange import TimeRange
from ingest.pull.config import KafkaSource

UNATTENDED_AFTER = timedelta(minutes=2)


@dataclass
class SourceSummary:
    source: Source
    stored_by_bucket: list[int]
    rejected_by_bucket: list[int]
    spans: int = 0
    events: int = 0
    # These two look past the time range: a source that fell silent is what the reader needs to see.
    latest: Arrivals | None = None
    last_error: Rejection | None = None

    @property
    def rejected(self) -> int:
        return sum(self.rejected_by_bucket)


@dataclass(frozen=True)
class PulledSource:
    """Holds neither a host nor a credential: every member of the project sees it."""

    name: str
    kind: Source
    reads: str
    unit: str
    state: PullState | None
    unattended: bool

    @property
    def waiting(self) -> int | None:
        return self.state.waiting if self.state and not self.state.failing and not self.unattended else None


def pulled(project: Project, now: datetime) -> list[PulledSource]:
    found = []
    for source in settings.PULL_SOURCES:
        if source.project == project.slug:
            state = PullState.objects.filter(project=project, name=source.name).first()
            unattended = not state or now - (state.checked_at or state.started_at) > UNATTENDED_AFTER
            reads, unit = (
                (", ".join(source.topics), "message") if isinstance(source, KafkaSource) else (source.table, "row")
            )
            found.append(PulledSource(source.name, Source(source.kind), reads, unit, state, unattended))
    return found


def summaries(project: Project, during: TimeRange) -> list[SourceSummary]:
    starts = [bucket.start for bucket in during.buckets]
    found = {source.value: SourceSummary(source, [0] * len(starts), [0] * len(starts)) for source in Source}
    arrivals = Arrivals.objects.filter(project=project)
    in_range = arrivals.filter(minute__gte=during.start.replace(second=0, microsecond=0), minute__lt=during.end)
    for source, minute, spans, events, rejected in in_range.values_list(
        "source", "minute", "spans", "events", "rejected"
    ):
        summary, bucket = found[source], max(bisect_right(starts, minute) - 1, 0)
        summary.spans += spans
        summary.events += events
        summary.stored_by_bucket[bucket] += spans + events
        summary.rejected_by_bucket[bucket] += rejected
    for source, summary in found.items():
        summary.latest = arrivals.filter(source=source, last_at__isnull=False).order_by("-minute").first()
        summary.last_error = Rejection.objects.filter(project=project, source=source).order_by("-last_at").first()
    pulls = (Source.KAFKA, Source.TABLE)
    return [
        summary for summary in found.values() if summary.source not in pulls or summary.latest or summary.last_error
    ]
