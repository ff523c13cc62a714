"""The drift chart, and the distributions beside it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from attribution.analysis.drift.detector import Assessment
from attribution.analysis.drift.fields import Kind
from attribution.analysis.drift.measures import ERROR_RATE, VIOLATION_RATE, amount, measure_named
from attribution.analysis.drift.profile import POINTS, Point, profile
from attribution.analysis.drift.sample import Floats, Sample
from attribution.analysis.drift.tracks import Aspect, Form
from attribution.analysis.lineage.candidates import arrivals, parties
from attribution.analysis.lineage.combinations import dimension_title
from attribution.analysis.lineage.distributions import Distributions, of_categories, of_numbers
from attribution.drift.models import Drift, Series
from attribution.drift.readings import moment
from attribution.lineage.charts import distributions_chart
from attribution.web import charts, formats
from attribution.web.charts import Json
from attribution.web.timerange import TimeRange

MAX_DOTS = 700
MAX_MARKERS = 8
LABEL_ROWS = 3
RATE_WORDS = {VIOLATION_RATE: ["violated", "no violation"], ERROR_RATE: ["failed", "succeeded"]}
# A long range is drawn with wider windows, or most of its turns would fall between the points.
MOST_WINDOWS_ACROSS = 70


@dataclass(frozen=True, slots=True)
class Scene:
    series: Series
    drifts: list[Drift]
    during: TimeRange
    sample: Sample  # The range, and a window before it.
    runs_url: Callable[[TimeRange | None], str]
    has_normal: bool  # False while it is learning, and once the turns before its drift are deleted.


def window_width(series: Series, during: TimeRange) -> float:
    return max(series.window_seconds, during.duration.total_seconds() / MOST_WINDOWS_ACROSS)


def drift_chart(scene: Scene, found: Assessment, row: int) -> charts.Figure:
    series, during, sample = scene.series, scene.during, scene.sample
    is_level, unit = found.scale.tracks[row].aspect is Aspect.LEVEL, measure_named(series.field).unit
    last = min(during.end.timestamp(), float(sample.times[-1]))
    ends = np.linspace(min(during.start.timestamp(), last), last, POINTS)
    spells = [time for drift in scene.drifts for time in (drift.changed_at, drift.recovered_at) if time]
    breaks = [time.timestamp() for time in (*spells, series.normal_since) if time]
    width = window_width(series, during)
    drawn = profile(found, row, sample, ends, width, breaks)
    points = [point for run in drawn.runs for point in run]
    normal_from = series.normal_since.timestamp() if series.normal_since else 0
    banded = [run for run in drawn.runs if scene.has_normal and run[0].end >= normal_from]

    def text(value: float) -> str:
        return amount(value, unit) if is_level else formats.percent(value)

    dots = _dots(scene) if is_level else (np.empty(0), np.empty(0))
    faint = {"color": charts.color("neutral"), "size": 3.5, "opacity": 0.35}
    traces = [
        *map(_band, banded),
        charts.points("Turns", map(moment, dots[0]), dots[1].tolist(), marker=faint, hoverinfo="skip"),
        *(trace for run in drawn.runs for trace in _lines(scene, run, text, any(run is other for other in banded))),
    ]
    # A band over a handful of turns is very wide, and may run off the chart.
    reach = [point.value for point in points] + (np.quantile(dots[1], [0.03, 0.95]).tolist() if len(dots[1]) else [])
    if banded:
        reach += np.median([(point.low, point.high) for run in banded for point in run], axis=0).tolist()
    low, high = (min(reach, default=0) if is_level else 0), max(reach, default=1)
    margin = (high - low) * 0.12 or abs(high) * 0.05 or 0.01
    y_axis = {"range": [low - margin, high + margin], "tickformat": "" if is_level else ".1~%"}
    shapes = [_rule(drawn.expected) | {"layer": "below"}] if banded else []
    if points and scene.has_normal:
        shapes.append(_window(points[-1].start, points[-1].end))
    return _figure(scene, traces, y_axis | {"ticksuffix": " ms" if is_level and unit == "ms" else ""}, shapes)


def traffic_chart(scene: Scene) -> charts.Figure:
    return _figure(scene, [], {}, [])


def before_and_after(found: Assessment) -> charts.Figure:
    size = len(found.sample)
    start = found.shift.start if found.shift else size - found.window().turns
    before, after = found.column[: min(start, found.ladder.reference_end)], found.column[start:]
    if found.scale.form is Form.RATE:
        one, other = ([int(part.numbers.sum()), int((1 - part.numbers).sum())] for part in (before, after))
        spread = Distributions(RATE_WORDS[found.name], (one, other))
    elif found.track.aspect in (Aspect.LEVEL, Aspect.SPREAD):
        spread = of_numbers(before, after)
    else:
        spread = of_categories(before, after)
    names = ("Before", "After") if found.shift else ("Reference", "Latest window")
    return distributions_chart(" and ".join(names), spread, names, "warn" if found.shift else "accent")


def _figure(scene: Scene, traces: list[Json], y_axis: Json, shapes: list[Json]) -> charts.Figure:
    """Puts the traffic under the traces, and the changes over them."""
    during, sample = scene.during, scene.sample
    buckets = during.buckets
    edges = [buckets[0].start.timestamp(), *(bucket.end.timestamp() for bucket in buckets)]
    turns = np.histogram(sample.times, edges, weights=sample.weights)[0].round().tolist()
    middles = [bucket.start + bucket.duration / 2 for bucket in buckets]
    hover = [f"{bucket.label}\n{formats.count(count)} turns" for bucket, count in zip(buckets, turns, strict=True)]
    urls = [scene.runs_url(bucket) for bucket in during.clipped_buckets]
    on_axis = {"yaxis": "y2" if traces else "y", "hover": hover, "urls": urls}
    traffic = charts.bars("Traffic", middles, turns, "quiet" if traces else "accent", **on_axis)
    marks = [mark for mark in sorted(_marks(scene)) if during.start <= mark[0] <= during.end]
    for drift in scene.drifts:
        end = min(drift.recovered_at or drift.ended_at or during.end, during.end)
        if end > during.start and drift.changed_at < during.end:
            shapes.append(charts.stretch(max(drift.changed_at, during.start), end, tone="warn") | {"opacity": 0.5})
    for index, (at, _, tone) in enumerate(marks):
        style = {"color": charts.color(tone), "width": 1.25, "dash": "solid" if tone == "warn" else "dot"}
        shapes.append(charts.marker(at) | {"line": style, "y1": 1 + 0.055 * (index % LABEL_ROWS + 1)})
    return charts.figure(
        f"{scene.series} over time",
        [*traces, traffic],
        height=430,
        during=during,
        drag_url=scene.runs_url(None),
        shapes=shapes,
        annotations=[_annotation(during, index, *mark) for index, mark in enumerate(marks)],
        showlegend=False,
        hovermode="closest",
        margin={"l": 8, "r": 8, "t": 10 + 20 * min(len(marks), LABEL_ROWS), "b": 8},
        xaxis={"anchor": "y2" if traces else "y"},
        yaxis=y_axis | {"domain": [0.15 if traces else 0, 1], "nticks": 7},
        yaxis2={"domain": [0, 0.1], "visible": False, "fixedrange": True},
    )


def _marks(scene: Scene) -> Iterator[tuple[datetime, str, str]]:
    series, sample = scene.series, scene.sample
    if series.changed_at:
        yield series.changed_at, "drift began", "warn"
    if series.normal_since:
        yield series.normal_since, "new normal", "good"
    suspect = series.explanation and series.explanation.change
    if suspect:
        owner = f"{suspect.worker} " if suspect.upstream else ""
        yield suspect.began_at, f"{owner}{dimension_title(suspect.dimension)} {suspect.new[:30]}", "bad"
    for place, dimension, version in sorted(arrivals(parties(series.worker, sample)[0]))[-MAX_MARKERS:]:
        if not suspect or suspect.upstream or (dimension, version) != (suspect.dimension, suspect.new):
            yield moment(sample.times[place]), f"{dimension_title(dimension)} {version[:30]}", "neutral"


def _annotation(during: TimeRange, index: int, at: datetime, text: str, tone: str) -> Json:
    is_late = at - during.start > during.duration * 0.25
    return {
        "x": charts.axis_value(at),
        "y": 1 + 0.055 * (index % LABEL_ROWS + 1),
        "yref": "paper",
        "text": charts.escape(text),
        "showarrow": False,
        "xanchor": "right" if is_late else "left",
        "xshift": -2 if is_late else 2,
        "yanchor": "top",
        "bgcolor": charts.color("surface"),
        "font": {"size": 11, "color": charts.color("text-2" if tone == "neutral" else f"{tone}-text")},
    }


def _dots(scene: Scene) -> tuple[Floats, Floats]:
    column = scene.sample.columns[scene.series.field]
    shown = np.flatnonzero(column.holds(Kind.NUMBER) & (scene.sample.times >= scene.during.start.timestamp()))
    shown = shown[:: len(shown) // MAX_DOTS + 1]
    return scene.sample.times[shown], column.numbers[shown]


def _band(run: list[Point]) -> Json:
    times = [moment(point.end) for point in run]
    band = charts.band("Expected", times, [point.low for point in run], [point.high for point in run])
    return band | {"mode": "lines", "line": {"color": charts.color("quiet"), "width": 1}}


def _lines(scene: Scene, run: list[Point], text: Callable[[float], str], has_band: bool) -> Iterator[Json]:
    times, windows = (
        [moment(point.end) for point in run],
        [TimeRange(moment(p.start), moment(p.end + 1e-3)) for p in run],
    )
    hover = [
        f"{text(point.value)}{f', expected {text(point.low)} to {text(point.high)}' if has_band else ''}\n"
        f"{formats.count(point.turns)} turns, {window.label}"
        for point, window in zip(run, windows, strict=True)
    ]
    style: Json = {
        "mode": "lines" if len(run) > 1 else "markers",
        "line": {"color": charts.color("accent"), "width": 2.25},
    }
    urls = [scene.runs_url(window) for window in windows]
    yield charts.line("Value", times, [point.value for point in run], hover=hover, urls=urls, **style)
    if has_band and any(point.is_outside for point in run):
        outside = [point.value if point.is_outside else None for point in run]
        style["line"] = {"color": charts.color("bad"), "width": 2.75}
        yield charts.line("Outside the band", times, outside, hoverinfo="skip", **style)


def _rule(value: float) -> Json:
    return charts.threshold(value, tone="accent") | {"opacity": 0.5}


def _window(start: float, end: float) -> Json:
    """A bar between the plot and its traffic."""
    bar = {"y0": 0.118, "y1": 0.132, "fillcolor": charts.color("text-2"), "layer": "above"}
    return charts.stretch(moment(start), moment(end)) | bar
