"""The kit's tags and filters. docs/design.md shows each in use."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any
from uuid import uuid4

from django import template
from django.apps import apps
from django.template import Context, TemplateDoesNotExist
from django.template.loader import get_template
from django.templatetags.static import static
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from attribution.web import formats, graphs, links, navigation
from attribution.web.charts import Figure
from attribution.web.glossary import definition
from attribution.web.timerange import PRESETS, TimeRange
from ingest.json_text import json_text

register = template.Library()

_JANUARY_1970_ENDS_NS = 31 * 86400 * 10**9

for _format in (
    formats.count,
    formats.compact,
    formats.number,
    formats.percent,
    formats.money,
    formats.duration,
    formats.duration_ms,
    formats.duration_ns,
    definition,
):
    register.filter(_format)


def _time_element(moment: datetime, text: str) -> SafeString:
    exact = f"{moment:%Y-%m-%d %H:%M:%S %Z}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, text)


@register.filter
def is_undated(value: datetime | int) -> bool:
    """The records of an undated log lie in January 1970."""
    return isinstance(value, int) and value < _JANUARY_1970_ENDS_NS


@register.filter
def ago(value: datetime | int | None) -> str:
    if not value or is_undated(value):
        return formats.UNKNOWN
    moment = formats.local_time(value)
    return _time_element(moment, formats.relative_time(moment, timezone.now()))


@register.filter
def when(value: datetime | int | None) -> str:
    if not value or is_undated(value):
        return formats.UNKNOWN
    moment = formats.local_time(value)
    year = "" if moment.year == timezone.localtime().year else f", {moment.year}"
    return _time_element(moment, f"{moment:%b} {moment.day}{year}, {moment:%H:%M:%S}")


@register.filter
def words(name: object) -> str:
    return str(name).replace("_", " ")


@register.filter
def highlight(text: str, value: str) -> str:
    before, found, after = text.partition(value) if value else (text, "", "")
    return format_html("{}<mark>{}</mark>{}", before, found, after) if found else text


@register.simple_tag(takes_context=True)
def project_url(context: Context, view: str, *args: object, **query: object) -> str:
    return links.scoped(context["request"], reverse(view, args=[context["project"].slug, *args]), **query)


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', _sprite_url(), name)


@cache
def _sprite_url() -> str:
    return static("vendor/lucide/icons.svg")


@register.simple_tag
def copyable(value: object, length: int = 0) -> SafeString:
    text = str(value)
    markup = '<button type="button" class="copyable" data-copy="{0}" title="Copy {0}"><span>{1}</span>{2}</button>'
    return format_html(markup, text, text[: length or None], icon("copy"))


@register.simple_tag
def meter(share: float | None, tone: str = "accent", label: str = "") -> SafeString:
    filled = f"{min(max(share or 0, 0), 1) * 100:.1f}"
    markup = '<span class="meter {}" role="img" aria-label="{} {}"><span style="width:{}%"></span></span>'
    return format_html(markup, tone, label, formats.percent(share), filled)


@register.simple_tag
def sparkline(
    values: Sequence[float | None], tone: str = "accent", label: str = "Trend", scale: Sequence[float] | None = None
) -> str:
    """The y axis always includes `scale`, so that a small wobble looks small."""
    known = [value for value in values if value is not None]
    if not known:
        return formats.UNKNOWN
    spanned = [*known, *(scale or ())]
    low, high = min(spanned), max(spanned)
    path, drawing = "", False
    for index, value in enumerate(values):
        if value is not None:
            x = 2 + 92 * index / max(len(values) - 1, 1)
            y = 21 - 18 * (value - low) / (high - low) if high > low else 12
            # The zero-length stroke shows a point that has a gap on both sides.
            path += f"L{x:.1f} {y:.1f}" if drawing else f"M{x:.1f} {y:.1f}h0"
        drawing = value is not None
    markup = '<svg class="sparkline {}" viewBox="0 0 96 24" role="img" aria-label="{}"><path d="{}"/></svg>'
    return format_html(markup, tone, label, path)


@register.simple_tag
def chart(figure: Figure) -> SafeString:
    spec = json_text(figure.spec)
    markup = '<div class="chart" role="img" aria-label="{}" style="height:{}px" data-figure="{}"></div>'
    return format_html(markup, figure.label, figure.height, spec)


@register.inclusion_tag("web/graph.html")
def graph(drawing: graphs.Graph) -> dict[str, Any]:
    return {"graph": drawing, "node_width": graphs.NODE_WIDTH, "node_height": graphs.NODE_HEIGHT}


@register.simple_block_tag
def callout(content: str, tone: str = "info") -> SafeString:
    symbol = {"good": "success", "warn": "warning", "bad": "error"}.get(tone, "info")
    return format_html('<div class="callout {}">{}<div>{}</div></div>', tone, icon(symbol), content)


@register.simple_block_tag
def emptystate(content: str, title: str, symbol: str = "search") -> SafeString:
    markup = '<div class="empty"><span class="empty-icon">{}</span><h2>{}</h2><div>{}</div></div>'
    return format_html(markup, icon(symbol), title, content)


@register.simple_tag(takes_context=True)
def panels(context: Context, slot: str) -> SafeString:
    """Lets a higher app add to a lower app's page: renders <app>/panels/<slot>.html of every app that has one.

    The highest app comes first, because it knows the most: an incident before a version, and that before a clause.
    """
    return mark_safe("".join(panel.template.render(context) for panel in _panel_templates(slot)))


def _panel_templates(slot: str) -> list[Any]:
    found = []
    for app in reversed(list(apps.get_app_configs())):
        try:
            found.append(get_template(f"{app.label}/panels/{slot}.html"))
        except TemplateDoesNotExist:
            continue
    return found


@register.simple_tag(takes_context=True)
def site_navigation(context: Context) -> navigation.Navigation | None:
    project = context.get("project")
    return navigation.around(context["request"], project.slug) if project else None


@register.simple_tag
def term(word: str, shown: str = "") -> SafeString:
    """A word that explains itself when it is hovered over or pressed."""
    markup = (
        '<button type="button" class="explained" popovertarget="{0}" title="{2}">{1}</button>'
        '<span class="definition" id="{0}" popover>{2}</span>'
    )
    return format_html(markup, f"term-{uuid4().hex[:12]}", shown or word, definition(word))


@register.inclusion_tag("web/sort_header.html", takes_context=True)
def sort_header(context: Context, label: str, key: str, sort: str, look: str = "") -> dict[str, Any]:
    """The first click puts the highest first, and the next turns the order round."""
    order = {f"-{key}": "descending", key: "ascending"}.get(sort)
    following = key if order == "descending" else f"-{key}"
    return {"query": context["request"].GET, "label": label, "order": order, "following": following, "look": look}


@register.inclusion_tag("web/hidden_inputs.html", takes_context=True)
def scope_inputs(context: Context) -> dict[str, Any]:
    """Keeps the time range and environment when a GET form is sent."""
    return {"inputs": links.scope(context["request"]).items()}


@register.inclusion_tag("web/range_picker.html", takes_context=True)
def range_picker(context: Context) -> dict[str, Any]:
    request = context["request"]
    dropped = (*links.RANGE_PARAMS, "page", "cursor")
    return {
        "time_range": context.get("time_range") or TimeRange.from_request(request),
        "presets": [(key, label) for key, (label, _) in PRESETS.items()],
        "inputs": [(name, value) for name, values in request.GET.lists() if name not in dropped for value in values],
    }
