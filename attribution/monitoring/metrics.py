"""Prometheus metrics, all read from the stores so that every web process gives the same answer."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from attribution.monitoring import heartbeat, queries
from attribution.monitoring.components import components
from attribution.monitoring.models import Process
from attribution.projects.models import DEFAULT_SLUG, Project
from attribution.runs.queries.status import stored_bytes
from ingest.store.errors import StorageUnavailable


class Scrape(Collector):
    """The project's figures and, for the default project alone, the server's."""

    def __init__(self, project: Project) -> None:
        self.project = project

    def collect(self) -> Iterator[Metric]:
        of_server = self.project.slug == DEFAULT_SLUG
        up = {"clickhouse": True}
        try:
            yield from self._of_project()
            if of_server:
                yield GaugeMetricFamily("backtrail_stored_bytes", "ClickHouse's active data.", stored_bytes())
        except StorageUnavailable:
            up["clickhouse"] = False
        up |= {component.name: component.up for component in components()}
        yield _gauge("backtrail_up", "1 while the component works.", ["component"], up.items())
        if of_server:
            yield from _of_processes()

    def _of_project(self) -> Iterator[Metric]:
        # Gauges over windows, because a later digest can withdraw a finding and a counter may never fall.
        violations, runs = queries.recent_violations(self.project.id), queries.recent_runs(self.project.id)
        yield self._windowed("violations", ["environment", "contract", "worker", "type"], violations)
        yield self._windowed("runs", ["environment", "workflow", "verdict"], runs)
        slug, (traces, seconds) = self.project.slug, queries.backlog(self.project.id)
        yield _gauge("backtrail_pending_traces", "Traces that wait for a digest.", ["project"], [(slug, traces)])
        yield _gauge("backtrail_digest_lag_seconds", "The longest wait among them.", ["project"], [(slug, seconds)])

    def _windowed(self, subject: str, labels: list[str], groups: Sequence[Sequence[Any]]) -> Metric:
        samples = [
            (self.project.slug, *values, window, count)
            for *values, counts in groups
            for window, count in zip(queries.WINDOW_SECONDS, counts, strict=True)
        ]
        meaning = f"The {subject} in the window that ends now."
        return _gauge(f"backtrail_{subject}", meaning, ["project", *labels, "window"], samples)


def _gauge(name: str, meaning: str, labels: list[str], samples: Iterable[Sequence[Any]]) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=labels)
    for *values, value in samples:
        gauge.add_metric(values, value)
    return gauge


def _of_processes() -> Iterable[Metric]:
    """Each process keeps series of its own, so that one's restart resets no other's counters."""
    heartbeat.save()
    families: dict[str, Metric] = {}
    for process in Process.objects.alive().order_by("name"):
        for family in text_string_to_metric_families(process.metrics):
            merged = families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            for sample in family.samples:
                labels = sample.labels | {"process": process.name, "role": process.role}
                merged.add_sample(sample.name, labels, sample.value)
    return families.values()
