from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from attribution.analysis.drift.measures import amount
from attribution.analysis.lineage.combinations import Combination, dimension_title, known_versions
from attribution.analysis.lineage.distributions import Distributions
from attribution.analysis.lineage.flows import Flow, Mismatch
from attribution.analysis.lineage.intervals import share_estimate
from attribution.analysis.lineage.timelines import Lane, Timeline
from attribution.lineage.queries.versions import MAX_FLOWS
from attribution.web import charts, formats, graphs
from attribution.web.timerange import TimeRange

MAX_LANES = 10
MAX_COMBINATIONS = 8
Place = tuple[str, Combination]


@dataclass(frozen=True, slots=True)
class Cell:
    percent: int = 0  # The bar's height.
    title: str = ""
    url: str = ""


@dataclass(frozen=True, slots=True)
class Swimlane:
    lane: Lane
    color: str
    cells: list[Cell]

    @property
    def violated(self) -> str:
        return violated_text(self.lane.violated, self.lane.judged, self.lane.broken)


@dataclass(frozen=True, slots=True)
class LaneGroup:
    rows: list[Swimlane]
    versions: int  # With those that are not shown.


def violated_text(violated: int, judged: int, broken: int) -> str:
    """Reported violations have no rate where no contract judged the turns."""
    if broken:
        return f"{formats.percent(broken / judged)} violated"
    return f"{formats.count(violated)} violated" if violated else ""


def swimlanes(timeline: Timeline, during: TimeRange, runs_url: Callable[[Lane, TimeRange], str]) -> list[LaneGroup]:
    """For each dimension, its latest versions with their share of each bucket's turns."""
    buckets = during.clipped_buckets

    def cell(lane: Lane, index: int) -> Cell:
        if not (turns := lane.by_bucket[index]):
            return Cell()
        share = turns / timeline.totals[index]
        title = f"{buckets[index].label}: {formats.percent(share, 0)} on {lane.version} ({formats.count(turns)})"
        return Cell(max(round(100 * share), 8), title, runs_url(lane, buckets[index]))

    groups = []
    for dimension, rivals in timeline.dimensions.items():
        latest = sorted(sorted(rivals, key=lambda lane: lane.last_at)[-MAX_LANES:], key=lambda lane: lane.first_at)
        colors = [charts.series_color(index) if len(latest) > 1 else "quiet" for index in range(len(latest))]
        rows = [
            Swimlane(lane, color, [cell(lane, at) for at in range(len(buckets))])
            for lane, color in zip(latest, colors, strict=True)
        ]
        groups.append(LaneGroup(rows, timeline.version_counts[dimension]))
    return groups


def distributions_chart(
    label: str, found: Distributions, names: tuple[str, str], tone: str = "accent"
) -> charts.Figure:
    is_numeric = any(isinstance(name, float) for name in found.bins)
    titles = [name if isinstance(name, str) else f"about {amount(name)}" for name in found.bins]
    traces = []
    for name, counts, color in zip(names, found.counts, ("neutral", tone), strict=True):
        shares = [share_estimate(count, sum(counts)) for count in counts]
        hover = [
            f"{name}, {title}: {formats.percent(one.value)} ({formats.percent(one.low)} to {formats.percent(one.high)})"
            if one
            else ""
            for title, one in zip(titles, shares, strict=True)
        ]
        heights = [one and one.value for one in shares]
        traces.append(charts.bars(name, found.bins, heights, color, hover=hover, opacity=0.65 if is_numeric else 0.9))
    layout: charts.Json = (
        {"barmode": "overlay", "bargap": 0.08} if is_numeric else {"barmode": "group", "xaxis": {"type": "category"}}
    )
    return charts.figure(label, traces, y_format=".0%", height=210, **layout)


def combination_graph(
    worker: str, flows: list[Flow], mismatches: list[Mismatch], worker_url: Callable[[str], str]
) -> tuple[graphs.Graph, bool]:
    """The worker's combinations, between those that fed them and those that they fed, and whether any are left out."""
    turns, links = Counter[Place](), Counter[tuple[Place, Place]]()
    counts: dict[Place, Counter[str]] = defaultdict(Counter)
    for flow in flows:
        consumer = (flow.worker, flow.combination)
        turns[consumer] += flow.turns
        counts[consumer].update(violated=flow.violated, judged=flow.judged, broken=flow.broken)
        for feeder in flow.feeders:
            if worker in (flow.worker, feeder.worker):
                links[(feeder.worker, feeder.combination), consumer] += flow.turns
    own = [place for place, _ in turns.most_common() if place[0] == worker][:MAX_COMBINATIONS]
    kept = [(ends, count) for ends, count in links.most_common() if set(ends) & set(own)][: 3 * MAX_COMBINATIONS]
    feeders = [source for (source, _), _ in kept if source[0] != worker]
    places = list(dict.fromkeys([*feeders, *own, *(place for ends, _ in kept for place in ends)]))
    refused = {(found.producer, found.schema_version, found.consumer) for found in mismatches}

    def node(place: Place) -> graphs.Node:
        violated, judged, broken = (counts[place][name] for name in ("violated", "judged", "broken"))
        rate = broken / judged if broken else violated / (turns[place] or 1)
        first, *rest = _telling_versions(place, places)
        label, details = (first, rest) if place[0] == worker else (place[0], [first, *rest])
        details = [violated_text(violated, judged, broken)] * (rate >= 0.01) + details
        tone = "bad" if rate >= 0.05 else "accent" if place[0] == worker else "neutral"
        url = "" if place[0] == worker else worker_url(place[0])
        return graphs.Node(str(places.index(place)), label, " · ".join(details), tone, url)

    def edge(source: Place, target: Place, count: int) -> graphs.Edge:
        is_refused = (source[0], known_versions(source[1]).get("schema_version"), target[0]) in refused
        label, tone = ("not accepted", "bad") if is_refused else ("", "neutral")
        return graphs.Edge(str(places.index(source)), str(places.index(target)), count, label, tone)

    graph = graphs.layout(f"Combinations of {worker}", map(node, places), [edge(*ends, count) for ends, count in kept])
    return graph, len(kept) < len(links) or len(flows) >= MAX_FLOWS


def _telling_versions(place: Place, places: list[Place]) -> list[str]:
    """The versions that differ from the worker's other combinations. All of them if none differs."""
    siblings = [known_versions(combination) for name, combination in places if name == place[0]]
    versions = known_versions(place[1])
    telling = {name: value for name, value in versions.items() if any(other.get(name) != value for other in siblings)}
    named = [
        f"{dimension_title(name)} {value}" if value.replace(".", "").isdecimal() else value
        for name, value in sorted((telling or versions).items(), key=lambda item: item[0] != "model_version")
    ]
    return named or ["No versions"]
