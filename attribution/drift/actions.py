"""What a responder can do about a series."""

from datetime import datetime

from django.db import transaction

from attribution.analysis.drift.detector import assess
from attribution.analysis.drift.measures import TRAFFIC
from attribution.drift.evaluation import evaluate, holding, subject_of
from attribution.drift.models import Ending, Series, State, Watch
from attribution.drift.readings import moment
from attribution.lineage.queries.samples import history, read_sample


class NotDriftingError(Exception):
    def __init__(self) -> None:
        super().__init__("This series is not drifting, so there is no change to accept.")


def accept(series: Series, now: datetime, actor: str = "") -> None:
    """Makes the series' present behaviour its normal one."""
    watch = Watch.objects.get(project_id=series.project_id, environment=series.environment, worker=series.worker)
    with holding(watch):
        series.refresh_from_db()
        if series.state != State.DRIFTING or series.changed_at is None:
            raise NotDriftingError
        series.normal_since = now if series.field == TRAFFIC else _present_began(series, series.changed_at)
        with transaction.atomic():
            series.drifts.filter(ended_at=None).update(ended_at=now, ending=Ending.ACCEPTED, accepted_by=actor)
            series.save(update_fields=["normal_since"])
            Watch.objects.filter(pk=watch.pk).update(due_at=now)
    evaluate(watch, now)
    try:
        series.refresh_from_db()
    except Series.DoesNotExist:
        # It was kept only for its drift. It starts again with the next turns that give its field.
        series.state, series.changed_at, series.explained = State.LEARNING, None, None
        series.description = f"No stored turn gives {series.worker}'s {series.title} any more."


def set_muted(series: Series, muted: bool, actor: str = "") -> None:
    """A muted series is still evaluated, but is not recorded, shown on the board or alerted on."""
    series.muted, series.muted_by = muted, actor if muted else ""
    series.save(update_fields=["muted", "muted_by"])


def _present_began(series: Series, changed_at: datetime) -> datetime:
    """When the latest step of the drift began. After a canary and its roll-out, only the roll-out is the new normal."""
    subject, began = subject_of(series), changed_at.timestamp()
    sample = read_sample(subject, history(subject), [series.field])
    while (found := assess(series.field, sample[sample.place(began) :])) and found.shift:
        if (later := float(found.sample.times[found.shift.start])) <= began:
            break
        began = later
    return moment(began)
