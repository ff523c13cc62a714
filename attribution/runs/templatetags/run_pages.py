"""Tags for pages that show a run. Other apps draw a chain with `{% run_chain analysis %}`."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from django import template
from django.template import Context
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from attribution.analysis.comparison import pieces
from attribution.analysis.findings import Analysis, Evidence, Suspect, Verdict
from attribution.analysis.outcomes import standing
from attribution.analysis.provenance.trail import value_positions
from attribution.analysis.timing import measured_ms
from attribution.projects.addresses import absolute_url, environment_lines
from attribution.runs.queries import figures
from attribution.runs.views.chain import VERDICT_TONES, ChainSteps, chain_steps
from attribution.runs.views.content import plain_fields
from attribution.trace_store import has_records
from attribution.web import links
from ingest.records import OUTCOME_EVENT, REVIEW_EVENT

register = template.Library()

PLAIN, MARK, VALUE = "{}", "<mark>{}</mark>", '<span class="value">{}</span>'


@register.inclusion_tag("runs/chain.html", takes_context=True)
def run_chain(context: Context, analysis: Analysis, trail_url: str = "") -> dict[str, Any]:
    """Needs css/runs.css. With `trail_url` and js/trail.js, parts of the result can be traced."""
    path = reverse("runs:detail", args=[context["project"].slug, analysis.run.run_id])
    # On the run's page keep the current path, which may name another of its traces, so links do not reload it.
    url = links.scoped(context["request"], context["request"].path if trail_url else path)
    return {
        "steps": chain_steps(analysis),
        "conclusion": analysis.chain.conclusion,
        "run_url": url + ("&" if "?" in url else "?"),
        "trail_url": trail_url,
    }


@register.filter
def verdict_tone(verdict: str) -> str:
    return VERDICT_TONES.get(verdict, "neutral")


register.filter(measured_ms)


@register.filter
def repeats_one_above(suspect: Suspect, suspects: list[Suspect]) -> bool:
    """Each retry is its own suspect so that a reviewer can pick it, but the page shows their evidence once."""
    above = takewhile(lambda other: other is not suspect, suspects)
    return any(other.reason == suspect.reason and _quotes(suspect) <= _quotes(other) for other in above)


def _quotes(suspect: Suspect) -> set[str]:
    return {item.quote for item in suspect.evidence}


@register.filter
def verdict_label(verdict: str) -> str:
    return Verdict(verdict).label


@register.simple_tag
def arguments_behind(evidence: Evidence, beside: list[Evidence], steps: ChainSteps) -> str:
    """The arguments of the call whose result is quoted, such as its SQL."""
    is_result = evidence.label.endswith((" returned", " failed"))
    is_shown = any(other.span_id == evidence.span_id and other.label.endswith(" with") for other in beside)
    arguments = steps.calls.get(evidence.span_id, "") if is_result and not is_shown else ""
    return "" if arguments == "{}" else plain_fields(arguments, ", ")


@register.filter
def since(time_ns: int, start_ns: int) -> int:
    return time_ns - start_ns


@register.simple_tag(takes_context=True)
def exporter_lines(context: Context) -> str:
    return "\n".join(environment_lines(absolute_url(context["request"])))


@register.simple_tag(takes_context=True)
def environments(context: Context) -> list[str]:
    return figures.environments(context["project"].id)


@register.simple_tag(takes_context=True)
def project_has_records(context: Context) -> bool:
    return has_records(context["project"].id)


@register.filter
def mark_values(text: str, doubted: list[str]) -> SafeString:
    """Highlights whole doubted values (7.3 is not in 17.35), and wraps all other values so they can be traced."""
    choices = "|".join(map(re.escape, sorted(filter(None, doubted), key=len, reverse=True)))
    parts = re.split(rf"(?<![0-9A-Za-z])(?<!\d[.,])({choices})(?![.,]?\d)", text) if choices else [text]
    return _joined(
        piece for index, part in enumerate(parts) for piece in ([(MARK, part)] if index % 2 else _values(part))
    )


def _values(text: str) -> Iterator[tuple[str, str]]:
    done = 0
    for position in value_positions(text):
        yield PLAIN, text[done : position.start]
        yield VALUE, text[position.start : position.end]
        done = position.end
    yield PLAIN, text[done:]


@register.simple_tag
def changes(text: str, other: str | None) -> SafeString:
    return _joined((MARK if piece.changed else PLAIN, piece.text) for piece in pieces(text, other or text))


def _joined(parts: Iterable[tuple[str, str]]) -> SafeString:
    return mark_safe("".join(format_html(markup, text) for markup, text in parts))


@register.simple_tag
def latest_judgements(analysis: Analysis) -> dict[str, str]:
    """The ids of the verdict and the review that Undo would take back."""
    names = {"outcome": OUTCOME_EVENT, "review": REVIEW_EVENT}
    return {what: event.event_id for what, name in names.items() for event in standing(analysis.run, name)[-1:]}
