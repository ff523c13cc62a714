from django import template

from attribution.analysis.findings import ViolationType
from attribution.health import summary_text
from attribution.runs.charts import VIOLATION_COLORS
from attribution.web import charts

register = template.Library()
register.filter(summary_text.share)


@register.filter
def kind_name(violation_type: str) -> str:
    return violation_type.partition("_")[0]


@register.filter
def kind_color(violation_type: str) -> str:
    return charts.color(VIOLATION_COLORS[ViolationType(violation_type)])
