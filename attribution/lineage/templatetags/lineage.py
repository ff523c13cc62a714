from django import template

from attribution.analysis.lineage.combinations import dimension_title
from attribution.analysis.lineage.fingerprints import FINGERPRINTED

register = template.Library()
register.filter(dimension_title)


@register.filter
def is_fingerprint(dimension: str) -> bool:
    return dimension in FINGERPRINTED
