from datetime import timedelta

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from attribution.analysis.drift.detector import TURNS_TO_LEARN, Assessment
from attribution.analysis.drift.measures import TRAFFIC
from attribution.analysis.drift.sample import Sample
from attribution.analysis.drift.state_text import track_title
from attribution.drift import actions, charts
from attribution.drift.evaluation import stretches_for, subject_of
from attribution.drift.models import Series
from attribution.drift.readings import assess_series, has_lost_reference, moment, open_drift
from attribution.lineage.queries.samples import read_sample, thinned
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.web import links
from attribution.web.timerange import TimeRange

LONGEST_DEFAULT_RANGE = timedelta(days=45)
MAX_DRIFTS = 20


def _series(request: ProjectRequest, series_id: int) -> Series:
    return get_object_or_404(Series, project=request.project, pk=series_id)


@project_page()
def detail(request: ProjectRequest, series_id: int) -> HttpResponse:
    series = _series(request, series_id)
    subject, drifts = subject_of(series), list(series.drifts.all())
    names = [] if series.field == TRAFFIC else [series.field]
    whole = read_sample(subject, stretches_for(subject, [series]), names)
    found = assess_series(series, drifts, whole) if names and not whole.unjudged else None
    during = _range(request, series, whole)
    lead = charts.window_width(series, during) if found else during.bucket_seconds
    shown = read_sample(subject, [thinned(subject, during.start.timestamp() - lead, during.end.timestamp())], names)
    runs_path = reverse("runs:list", args=[request.project.slug])
    of_worker = Series.objects.filter(project=request.project, worker=series.worker)
    # An empty `env` means all environments, so the runs that name none need a filter of their own.
    group = "env=" if not series.environment and of_worker.exclude(environment="").exists() else ""

    def runs_url(stretch: TimeRange | None) -> str:
        return links.scoped(
            request, runs_path, worker=series.worker, env=series.environment, group=group, during=stretch
        )

    current = open_drift(drifts)
    has_normal = bool(found and not found.needed and not (current and has_lost_reference(current, whole)))
    scene = charts.Scene(series, drifts[:MAX_DRIFTS], during, shown, runs_url, has_normal)
    context = {
        "series": series,
        "drifts": scene.drifts,
        "time_range": during,
        "runs_url": runs_url(TimeRange(series.changed_at, timezone.now()) if series.changed_at and found else during),
        "learnt": 1 - series.turns_needed / TURNS_TO_LEARN,
        "siblings": of_worker.filter(environment=series.environment, changed_at__isnull=False).exclude(pk=series.pk),
        "has_normal": has_normal,
        "unjudged": len(shown) and shown.unjudged,
    }
    if found and not context["unjudged"]:
        context |= _figures(request, scene, found)
    elif len(shown):
        context["figure"] = charts.traffic_chart(scene)
    return render(request, "drift/detail.html", context)


def _figures(request: ProjectRequest, scene: charts.Scene, found: Assessment) -> dict[str, object]:
    titles = {str(row): track_title(track) for row, track in enumerate(found.scale.tracks)}
    chosen = request.GET["track"] if request.GET.get("track") in titles else str(found.row)
    width = charts.window_width(scene.series, scene.during)
    return {
        "tracks": titles,
        "track": chosen,
        "figure": charts.drift_chart(scene, found, int(chosen)) if len(scene.sample) else None,
        "distributions": charts.before_and_after(found) if scene.has_normal else None,
        "wider_window": width if width > scene.series.window_seconds else None,
    }


def _range(request: ProjectRequest, series: Series, sample: Sample) -> TimeRange:
    """The default covers the series' turns. During a drift, it gives the drift the last fifth of the chart."""
    if not len(sample) or any(request.GET.get(name) for name in links.RANGE_PARAMS):
        return TimeRange.from_request(request)
    end = timezone.now() if series.field == TRAFFIC else moment(sample.times[-1])
    length = LONGEST_DEFAULT_RANGE
    if series.changed_at:
        length = max(5 * (end - series.changed_at), timedelta(seconds=2 * series.window_seconds))
    length = max(min(length, end - moment(sample.times[0])), timedelta(minutes=1))
    return TimeRange(end - length, end + length / 100)


@project_page(Role.RESPONDER)
@require_POST
def accept(request: ProjectRequest, series_id: int) -> HttpResponse:
    series = _series(request, series_id)
    try:
        actions.accept(series, timezone.now(), request.user.get_username())
    except actions.NotDriftingError as error:
        messages.error(request, str(error))
    else:
        audit.record(request, "accepted drift", series)
        messages.success(request, "The change is now this series' normal.")
    return _back_to(request, series)


@project_page(Role.RESPONDER)
@require_POST
def mute(request: ProjectRequest, series_id: int) -> HttpResponse:
    series = _series(request, series_id)
    actions.set_muted(series, request.POST.get("muted") == "true", request.user.get_username())
    audit.record(request, "muted series" if series.muted else "unmuted series", series)
    return _back_to(request, series)


def _back_to(request: ProjectRequest, series: Series) -> HttpResponse:
    """Accepting a drift removes its series if no turn of it is left."""
    if Series.objects.filter(pk=series.pk).exists():
        return redirect(links.project_url(request, "drift:detail", series.pk, track=request.GET.get("track")))
    return redirect(links.project_url(request, "drift:list"))
