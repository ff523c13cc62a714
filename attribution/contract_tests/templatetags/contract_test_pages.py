"""What the panels on other apps' pages look up."""

import json
import shlex
from collections.abc import Iterable
from typing import Any

from django import template
from django.template import Context

from attribution.analysis.contracts.book import binds
from attribution.contract_tests.cases import cases_for
from attribution.contract_tests.models import SavedCase
from attribution.contract_tests.standings import Standing, standings
from attribution.contract_tests.suites.results import Status
from attribution.contracts.books import contract_book
from attribution.health.views.rows import ShownRow

register = template.Library()

LOOKS: dict[str, tuple[str, str, str]] = {
    Status.FAILED: ("bad", "x", "Failed"),
    Status.ERROR: ("warn", "warning", "Could not run"),
    Status.PASSED: ("good", "check", "Passed"),
    Status.SKIPPED: ("neutral", "minus", "Not run"),
}


@register.inclusion_tag("contract_tests/status.html")
def status_badge(status: str, label: str = "") -> dict[str, str]:
    tone, symbol, word = LOOKS[status or Status.SKIPPED]
    return {"tone": tone, "symbol": symbol, "word": word, "label": label}


@register.inclusion_tag("contract_tests/status.html")
def trial_badge(status: str, wanted: str) -> dict[str, str]:
    """Green when the case did what it should, which on the bad run is to fail."""
    if status not in (Status.PASSED, Status.FAILED):
        return {"tone": "neutral", "symbol": "minus", "word": "Not tried"}
    word = "Passes" if status == Status.PASSED else "Fails"
    if status == wanted:
        return {"tone": "good", "symbol": "check", "word": f"{word}, as it should"}
    return {"tone": "bad", "symbol": "x", "word": word}


@register.filter
def spoken(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [message for message in history if message["role"] != "tool" and message["content"]]


@register.filter
def as_written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@register.simple_tag(takes_context=True)
def contract_standings(context: Context, worker: str = "", contract_id: str = "") -> list[Standing]:
    return [
        standing
        for standing in standings(context["project"])
        if (not worker or binds(standing.contract, worker)) and contract_id in ("", standing.contract.id)
    ]


@register.filter
def among(found: list[Standing], rows: Iterable[ShownRow]) -> list[Standing]:
    shown = {row.health.contract_id for row in rows}
    return [standing for standing in found if standing.contract.id in shown]


@register.filter
def tested(found: list[Standing]) -> list[Standing]:
    return [standing for standing in found if standing.status in (Status.PASSED, Status.FAILED)]


@register.simple_tag(takes_context=True)
def saved_cases(context: Context, worker: str) -> list[SavedCase]:
    return cases_for(context["project"], worker)


@register.simple_tag(takes_context=True)
def case_command(context: Context, saved: SavedCase) -> str:
    is_bound = contract_book(context["project"].id).covers(saved.worker)
    if is_bound and not saved.case.needs_traces:
        return command_line(saved.worker)
    return f"backtrail explain traces/ --cases regressions.jsonl{' --contracts contracts/' * is_bound}"


@register.filter
def command_line(worker: str) -> str:
    return f"backtrail contracts test contracts/ --worker {shlex.quote(f'{worker}=URL')} --send"
