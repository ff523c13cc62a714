"""The series that notices a worker going silent."""

from datetime import datetime, timedelta

import numpy as np

from attribution.analysis.drift.measures import LATENCY, amount
from attribution.analysis.drift.sample import DAY, Sample
from attribution.analysis.drift.silence import LEAST_DAYS, tolerated_silence
from attribution.drift import queries
from attribution.drift.models import Series, State, Watch
from attribution.drift.readings import TREND_POINTS, Reading, Spell, moment
from attribution.lineage.queries.samples import Subject
from attribution.web.formats import duration

# History arrives oldest first, so a worker looks silent until its import is through.
QUIET_DIGEST = timedelta(seconds=30)
LIVE_LAG = timedelta(minutes=10)


def read_traffic(watch: Watch, series: Series, sample: Sample, now: datetime) -> tuple[Reading, datetime | None]:
    """Also says when to look again if no turn comes."""
    times, last = sample.times, moment(sample.times[-1])
    tolerated = tolerated_silence(times, sample.weights)
    if tolerated is None:
        left = LEAST_DAYS * DAY - (times[-1] - times[0])
        need = f"about {duration(left)} more of turns needed" if left > 60 else "its turns are still too few or uneven"
        return Reading(State.LEARNING, f"Learning {watch.worker}'s traffic: {need}."), None
    # A turn is seen only once it ends.
    slowest = timedelta(milliseconds=min(float(np.quantile(sample.columns[LATENCY].numbers, 0.99)), DAY * 1000))
    normal = f"about {amount(sample.weights.sum() * DAY / (times[-1] - times[0]))} turns a day"
    figures = {
        "normal": normal,
        "smallest_change": f"a silence of {duration(tolerated)}",
        "window_seconds": tolerated,
        "trend": np.histogram(times, TREND_POINTS, weights=sample.weights)[0].round().tolist(),
    }
    overdue_at, news_at = last + timedelta(seconds=tolerated) + slowest, watch.last_news_at or last
    if series.normal_since and series.normal_since >= last:
        return Reading(State.STABLE, f"{watch.worker} has stopped, which was accepted.", figures=figures), None
    steady = Reading(State.STABLE, f"{watch.worker} is active: {normal} on average.", figures=figures)
    is_known = series.state == State.DRIFTING and series.changed_at == last
    if not is_known and now < (certain_at := max(overdue_at, news_at + QUIET_DIGEST)):
        return steady, certain_at
    if not is_known and _export_ends_here(watch, times[-1], overdue_at):
        ended = f"{watch.worker}'s imported history ends on {last:%Y-%m-%d}, after {normal}."
        return Reading(State.STABLE, ended, figures=figures), None
    description = f"{watch.worker} has gone silent. It had {normal}, and no pause as long at these hours."
    return Reading(
        State.DRIFTING, description, Spell(last, description, news_at - last < LIVE_LAG + slowest), figures
    ), None


def _export_ends_here(watch: Watch, last: float, overdue_at: datetime) -> bool:
    others = Watch.objects.filter(project_id=watch.project_id, environment=watch.environment)
    subject = Subject(watch.project_id, watch.worker, watch.environment)
    return queries.was_imported(subject, last - 1) and not others.filter(last_turn_at__gt=overdue_at).exists()
