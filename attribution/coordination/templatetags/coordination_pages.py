from typing import Any

from django import template

from attribution.analysis.coordination.flags import KINDS
from attribution.analysis.coordination.model import Status, marks_met
from attribution.coordination.page_labels import STATES, STATUSES
from attribution.coordination.run_map import run_map

register = template.Library()
register.simple_tag(run_map)


@register.filter
def flag_label(kind: str) -> str:
    return KINDS[kind].label


@register.filter
def status_look(status: str) -> dict[str, str]:
    return dict(zip(("word", "tone", "icon"), STATUSES[Status(status)], strict=True))


@register.filter
def waits_for(state: str) -> str:
    return STATES[state]


@register.inclusion_tag("coordination/scores.html")
def handoff_scores(handoff: Any) -> dict[str, Any]:
    """Three cells, for one hand-off or for the means of many."""
    scores = handoff.completeness, handoff.redundancy, handoff.constraints_kept
    return {"scores": zip(("Completeness", "Redundancy", "Constraints kept"), scores, marks_met(*scores), strict=True)}
