"""Builds the filter that selects exactly the runs that a group or a figure counts."""

from dataclasses import dataclass

from django.http import HttpRequest

from attribution.analysis.findings import Verdict
from attribution.explore.measures import Figures, Measure
from attribution.runs.queries.dimensions import Dimension, dimension_of
from attribution.runs.queries.run_filter import RunFilter
from attribution.web import links
from attribution.web.timerange import TimeRange

Filters = dict[str, str]
# These pairs mean more together than apart: `worker` with `version` selects that worker's own version.
_ENTANGLED = {"worker": "version", "version": "worker", "contract": "violation"}


@dataclass(frozen=True, slots=True)
class Grouping:
    chosen: RunFilter
    by: str

    @property
    def dimension(self) -> Dimension:
        dimension = dimension_of(self.by)
        assert dimension is not None
        return dimension

    def name(self, label: str) -> str:
        if label and self.by == "verdict":
            return Verdict(label).label
        return (label.replace("_", " ") if self.by in ("fault", "flag") else label) or self.dimension.absent

    def filters(self, label: str) -> Filters | None:
        """Prefers the dimension's own filter, and falls back to `group` where that would select other runs."""
        given, own = self.chosen.chosen, self.dimension.filter
        plain = own and label and label == label.strip() and _ENTANGLED.get(own) not in given
        return (narrowed(given, {own: label}) if plain else None) or narrowed(given, {"group": f"{self.by}={label}"})


def narrowed(filters: Filters, further: Filters) -> Filters | None:
    """None if the two give one filter different values, which no address can express."""
    return filters | further if all(filters.get(name, value) == value for name, value in further.items()) else None


def runs_url(
    request: HttpRequest, filters: Filters | None, measure: Measure, figures: Figures, during: TimeRange | None = None
) -> str:
    """Empty when the figure counts no run, or when no address selects its runs."""
    counted = None if filters is None else narrowed(filters, measure.counted)
    if counted is None or not (measure.counts(figures)[0] if measure.counted else figures.runs):
        return ""
    return links.project_url(request, "runs:list", during=during, sort=measure.sort, **counted)
