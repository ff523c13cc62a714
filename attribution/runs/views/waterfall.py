"""The waterfall's rows, which static/js/waterfall.js draws."""

import re
from collections import defaultdict
from typing import Any

from django.utils.html import json_script

from attribution.analysis.findings import Analysis, Verdict, once_an_analysis
from attribution.analysis.model import TOOL_STEP, Run
from attribution.analysis.runs.tree import display_order
from attribution.analysis.text.spellings import typed_number
from attribution.analysis.timing import measured_ms
from attribution.runs.queries.content import spellings_of, terms_of
from attribution.runs.views.content import as_text
from attribution.runs.views.span_detail import tree_warnings
from attribution.web import formats
from ingest.records import Span

NAME_CHARACTERS = 120


@once_an_analysis
def span_rows_script(analysis: Analysis) -> str:
    return json_script(_span_rows(analysis), "span-rows")


def _span_rows(analysis: Analysis) -> list[dict[str, Any]]:
    run = analysis.run
    kinds: dict[str, str] = {step.span.span_id: step.kind.value for step in run.steps}
    kinds |= {turn.span.span_id: "turn" for turn in run.turns}
    # Some frameworks name the span after a class, which says nothing of which tool or agent it was.
    subjects = [(step.span, step.name) for step in run.steps if step.kind is TOOL_STEP]
    subjects += [(turn.span, turn.agent) for turn in run.turns]
    names = {span.span_id: f"{name} · {span.name}" for span, name in subjects if name not in span.name}
    failed = {step.span.span_id for step in run.steps if step.error is not None}
    badges = _badges(analysis)
    for stop in filter(None, {run.stop, *(turn.stop for turn in run.turns), *(step.stop for step in run.steps)}):
        badges.setdefault(stop.span_id, []).append((stop.kind.value, "info"))
    percent = 100 / max(run.end_ns - run.start_ns, 1)
    rows = []
    for row in display_order(run.spans):
        span, depth, took = row.span, row.depth, measured_ms(row.span)
        kind = kinds.get(span.span_id, "span")
        has_failed = run.failed(span) or span.span_id in failed
        left = min(max((span.start_ns - run.start_ns) * percent, 0), 100)
        rows.append(
            {
                "id": span.span_id,
                "name": names.get(span.span_id, span.name)[:NAME_CHARACTERS],
                "depth": depth,
                "kind": kind,
                "failed": has_failed,
                "duration": formats.duration_ms(took),
                "left": round(left, 2),
                "width": round(min((took or 0) * 1e6 * percent, 100 - left), 2),
                "badges": [*badges.get(span.span_id, ()), *([("error", "bad")] if has_failed else ())],
            }
        )
    return rows


def _badges(analysis: Analysis) -> dict[str, list[tuple[str, str]]]:
    badges: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for suspect in analysis.chain.suspects:
        badges[suspect.span.span_id] = [("suspect", "warn")]
    for first in analysis.chain.suspects[:1]:
        if analysis.chain.verdict is Verdict.ATTRIBUTED:
            badges[first.span.span_id] = [("root", "bad")]
        if first.decision_span_id != first.span.span_id:
            badges[first.decision_span_id].append(("decision", "accent"))
    for turn in {violation.turn for violation in analysis.violations if violation.turn}:
        badges[turn.span.span_id].append(("violation", "warn"))
    for span_id in tree_warnings(analysis):
        badges[span_id].append(("detached", "neutral"))
    return badges


def matching_span_ids(run: Run, searches: list[str]) -> list[str]:
    """Spans whose name, id, attributes, events or log records hold every word of one search."""
    wanted = [[_pattern(term, quoted) for term, quoted in terms_of(search)] for search in searches]
    logged: dict[str, list[object]] = defaultdict(list)
    for event in run.events:
        logged[event.span_id] += [event.name, event.body, *event.attributes.values()]

    def matches(span: Span) -> bool:
        parts = [span.name, span.span_id, span.status_message, *span.attributes.values(), *logged[span.span_id]]
        parts += [part for event in span.events for part in (event.name, *event.attributes.values())]
        text = "\n".join(map(as_text, parts)).casefold()
        return any(all(pattern.search(text) for pattern in patterns) for patterns in wanted)

    return [span.span_id for span in run.spans if matches(span)]


def _pattern(term: str, quoted: bool) -> re.Pattern[str]:
    number = None if quoted else typed_number(term.casefold())
    spellings = sorted({re.escape(text.casefold()) for text in spellings_of(term)})
    return re.compile("|".join([*spellings, number.pattern] if number else spellings))
