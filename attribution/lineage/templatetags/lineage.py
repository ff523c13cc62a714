from datetime import timedelta

from django import template

from attribution.analysis.lineage.combinations import dimension_title
from attribution.analysis.lineage.explanation import Change
from attribution.analysis.lineage.fingerprints import FINGERPRINTED
from attribution.lineage.versions import DEFAULT_RANGE
from attribution.web.timerange import TimeRange

register = template.Library()
register.filter(dimension_title)


@register.filter
def is_fingerprint(dimension: str) -> bool:
    return dimension in FINGERPRINTED


@register.filter
def surroundings(change: Change) -> TimeRange:
    """A range that holds turns from before the change and after it."""
    usual, around = TimeRange.last(DEFAULT_RANGE), TimeRange.around(change.began_at, timedelta(days=15))
    return usual if around.start >= usual.start else around
