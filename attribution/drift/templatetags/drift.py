from django import template
from django.db.models import QuerySet
from django.template import Context

from attribution.drift.models import BUILT_IN_LAST, SYMPTOMS_LAST, Series, State
from attribution.web import links

register = template.Library()


@register.simple_tag(takes_context=True)
def drifting_series(context: Context, worker: str = "") -> QuerySet[Series]:
    """Those in the page's environment that are not muted: causes before symptoms, then the latest."""
    found = _series(context, worker).filter(state=State.DRIFTING, muted=False)
    return found.order_by(SYMPTOMS_LAST, BUILT_IN_LAST, "-changed_at")


@register.simple_tag(takes_context=True)
def why_no_drift(context: Context, worker: str) -> str:
    """For a worker with no `drifting_series`. Only a stable series shows that nothing has drifted."""
    states = set(_series(context, worker).values_list("state", flat=True))
    if State.DRIFTING in states:
        return "Only muted series are drifting."
    if State.STABLE in states:
        return "No drift has been found."
    return "Its series are still learning what is normal." if states else "This agent is not watched yet."


def _series(context: Context, worker: str) -> QuerySet[Series]:
    narrowed = {"worker": worker, "environment": links.environment(context["request"])}
    chosen = {name: value for name, value in narrowed.items() if value}
    return Series.objects.filter(project=context["project"], **chosen)
