"""The charts of a contract's page and a worker's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attribution.health import summary_text
from attribution.health.contract_health import ContractHealth
from attribution.health.queries.turns import Performance
from attribution.health.tallies import Ratio
from attribution.web import charts
from attribution.web.formats import count
from attribution.web.timerange import TimeRange

HEIGHT = 190
PERCENTILES = (("p50", "accent"), ("p95", "series-2"), ("p99", "series-3"))

Link = Callable[..., str]  # Takes `during`.


def _middles(during: TimeRange) -> list[object]:
    return [bucket.start + bucket.duration / 2 for bucket in during.buckets]


def _urls(during: TimeRange, link: Link) -> list[str]:
    return [link(during=bucket) for bucket in during.clipped_buckets]


def _figure(label: str, during: TimeRange, traces: list[charts.Json], drag_url: str, **options: Any) -> charts.Figure:
    whole = TimeRange(during.buckets[0].start, during.buckets[-1].end)
    return charts.figure(label, traces, height=HEIGHT, during=whole, drag_url=drag_url, **options)


def history(during: TimeRange, rows: Sequence[tuple[ContractHealth, Link]], drag_url: str) -> charts.Figure:
    """A line for each environment."""
    traces, slots = [], range(len(during.buckets))
    for index, (row, link) in enumerate(rows):
        ratios = [row.buckets.get(slot, Ratio()) for slot in slots]
        name = row.environment or "compliance"
        hover = [
            f"{name}: {summary_text.share(r.compliance)}, {count(r.violated)} of {count(r.turns)} broken"
            for r in ratios
        ]
        values = [ratio.compliance for ratio in ratios]
        tone = charts.series_color(index)
        traces.append(charts.line(name, _middles(during), values, tone, urls=_urls(during, link), hover=hover))
    objective = rows[0][0].objective
    lowest = min([objective or 0.99, *(value for trace in traces for value in trace["y"] if value is not None)])
    margin = max(1 - lowest, 0.01) * 0.12
    shapes = [charts.threshold(objective, f"objective {summary_text.share(objective)}")] if objective else []
    axis = {"range": [lowest - margin, 1 + margin]}
    options = {
        "y_format": ".2~%",
        "yaxis": axis,
        "shapes": shapes,
        "showlegend": any(row.environment for row, _ in rows),
    }
    return _figure("Compliance over time", during, traces, drag_url, **options)


def performance(
    during: TimeRange, by_start: Mapping[int, Performance], link: Link, drag_url: str, latency_budget_ms: float | None
) -> dict[str, charts.Figure]:
    """The charts, keyed by their titles."""
    times, urls = _middles(during), _urls(during, link)
    buckets = [by_start.get(int(bucket.start.timestamp())) for bucket in during.buckets]

    def series(figure: Callable[[Performance], float | None]) -> list[float | None]:
        return [figure(bucket) if bucket else None for bucket in buckets]

    def bars(name: str, figure: Callable[[Performance], float | None], tone: str) -> charts.Json:
        return charts.bars(name, times, series(figure), tone, urls=urls, hovertemplate="%{y:,.0f}")

    seconds = [[value / 1000 for value in bucket.percentiles_ms] if bucket else None for bucket in buckets]
    latency = [
        charts.line(
            name, times, [row and row[index] for row in seconds], tone, urls=[f"{url}&sort=slowest" for url in urls]
        )
        for index, (name, tone) in enumerate(PERCENTILES)
    ]
    budget = [charts.threshold(latency_budget_ms / 1000, "budget", "bad")] if latency_budget_ms else []
    traffic = [
        bars("with a violation", lambda bucket: bucket.violated, "bad"),
        bars("without", lambda bucket: bucket.turns - bucket.violated, "quiet"),
    ]
    tokens = [
        bars("input", lambda bucket: bucket.per_counted_turn(bucket.input_tokens), "accent"),
        bars("output", lambda bucket: bucket.per_counted_turn(bucket.output_tokens), "series-2"),
    ]
    in_seconds = {"ticksuffix": " s", "exponentformat": "none", "rangemode": "tozero", "hoverformat": ".3~r"}
    figures = {
        "Turns": _figure("Turns over time", during, traffic, drag_url, showlegend=True),
        "Latency": _figure(
            "Latency over time", during, latency, drag_url, showlegend=True, shapes=budget, yaxis=in_seconds
        ),
    }
    if any(bucket.tokens_per_turn for bucket in by_start.values()):
        figures["Tokens per turn"] = _figure("Tokens per turn over time", during, tokens, drag_url, showlegend=True)
    return figures
