from typing import Any

from django import template
from django.db.models import F, Q
from django.template import Context
from django.urls import reverse

from attribution.alerts import delivery_log
from attribution.alerts.announcing import pages
from attribution.alerts.models import SELECTOR_FIELDS, Channel, Delivery, Status
from attribution.incidents.models import Incident
from attribution.projects.models import Project
from attribution.web.navigation import Link

register = template.Library()

TABS = ("channels", "rules", "silences", "deliveries")
TONES = {"working": "good", "delivered": "good", "failing": "bad", "failed": "bad", "waiting": "warn", "active": "warn"}
SHOWN_BESIDE_INCIDENT = 6
SUGGESTIONS = 200


@register.inclusion_tag("web/tabs.html", takes_context=True)
def alert_tabs(context: Context, current: str) -> dict[str, Any]:
    slug = context["project"].slug
    tabs = [Link(tab.title(), reverse(f"alerts:{tab}", args=[slug]), "", tab == current) for tab in TABS]
    return {"label": "Alerts", "tabs": tabs}


@register.inclusion_tag("alerts/badge.html")
def state_badge(state: str) -> dict[str, str]:
    return {"state": state, "tone": TONES.get(state, "neutral")}


@register.simple_tag
def failing_channels(project: Project) -> list[Channel]:
    return list(project.channels.filter(failing_since__isnull=False))


@register.simple_tag
def deliveries_about(incident: Incident) -> list[Delivery]:
    """Includes the deliveries that another incident has taken over."""
    about = delivery_log.deliveries(incident.project, {}).filter(
        Q(incident=incident) | Q(entry__in=incident.entries.all())
    )
    return list(about[:SHOWN_BESIDE_INCIDENT])


@register.simple_tag
def best_page(incident: Incident) -> Delivery | None:
    """The incident's first delivered page, or else one that may still be delivered."""
    alive = pages(incident).exclude(status=Status.DROPPED)
    return alive.order_by(F("delivered_at").asc(nulls_last=True), "id").first()


@register.inclusion_tag("alerts/suggestions.html")
def selector_suggestions(project: Project) -> dict[str, Any]:
    known = {
        field: project.incidents.exclude(**{field: ""}).order_by(field).values_list(field, flat=True).distinct()
        for field in SELECTOR_FIELDS
    }
    return {"known": {field: names[:SUGGESTIONS] for field, names in known.items()}}
