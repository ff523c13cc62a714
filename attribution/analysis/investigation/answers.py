"""Reads a model's answer, and keeps only what the trace bears out."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from attribution.analysis.excerpts import excerpt, sentence
from attribution.analysis.investigation.case_file import CaseFile, Criterion
from attribution.analysis.investigation.prompt import KINDS, MOST_FINDINGS
from attribution.analysis.investigation.quote_check import MAX_QUOTE_CHARS, find_quote
from attribution.analysis.investigation.records import MAX_REASON_CHARS, OTHER_KIND, QuotedFinding
from attribution.analysis.ranking import LIKELY
from ingest.lenient_json import value_at
from ingest.values import storable

MOST_STEPS_READ = 5

_OPENING = re.compile(r'\{\s*"(?:notes|findings|read|criteria)"')
_MOST_OPENINGS = 20
_MOST_OFFERED = 50


class _Offered(msgspec.Struct):
    step: int
    quote: str
    reason: str
    confidence: float
    kind: str | None = None
    criterion: str | None = None


@dataclass(slots=True)
class Answer:
    findings: list[QuotedFinding] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # Why each other finding was rejected, in our own words.
    criteria: list[tuple[Criterion, bool]] = field(default_factory=list)  # Those judged, and whether each was kept.
    wanted: list[int] = field(default_factory=list)  # The steps that it asks to read before it decides.


def read_answer(reply: str, case: CaseFile, author: str) -> Answer | None:
    """None if the reply holds no answer in the form asked for."""
    document = _last_object(reply)
    offered, wanted = document.get("findings"), document.get("read")
    if not offered and isinstance(wanted, list):
        known = [number for number in wanted if type(number) is int and 1 <= number <= len(case.steps)]
        if known:
            return Answer(wanted=list(dict.fromkeys(known))[:MOST_STEPS_READ])
    if not isinstance(offered, list):
        return None
    answer = Answer()
    for position, item in enumerate(offered[:_MOST_OFFERED], 1):
        try:
            answer.findings.append(_checked(item, case, author))
        except ValueError as error:
            answer.refusals.append(f"Finding {position}: {error}")
    del answer.findings[MOST_FINDINGS + len(case.criteria) :]
    answer.criteria = _judged(document.get("criteria"), case, answer.findings)
    return answer


def _last_object(reply: str) -> dict[str, Any]:
    """Models think aloud before their answer, and fence it."""
    found: dict[str, Any] = {}
    end = 0
    for opening in list(_OPENING.finditer(reply))[-_MOST_OPENINGS:]:
        if opening.start() >= end:
            with suppress(ValueError, RecursionError):
                found, end = value_at(reply, opening.start())
    return found


def _checked(item: Any, case: CaseFile, author: str) -> QuotedFinding:
    try:
        offered = msgspec.convert(item, _Offered, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        raise ValueError("it needs a step number, a quote, a reason and a confidence.") from None
    if not 1 <= offered.step <= len(case.steps):
        raise ValueError("there is no such step.")
    if not 0 <= offered.confidence <= 1 or not offered.reason.strip():
        raise ValueError("it needs a reason, and a confidence from 0 to 1.")
    if not (quote := find_quote(offered.quote, case.step_text(offered.step))):
        raise ValueError(f"its quote is not in step {offered.step}.")
    criterion = case.criteria.get(offered.criterion or "")
    return QuotedFinding(
        case.steps[offered.step - 1],
        quote[:MAX_QUOTE_CHARS],
        offered.kind if offered.kind in KINDS else OTHER_KIND,
        sentence(excerpt(storable(offered.reason), MAX_REASON_CHARS)),
        offered.confidence,
        author,
        case.run_id,
        criterion.text if criterion else "",
    )


def _judged(said: Any, case: CaseFile, findings: list[QuotedFinding]) -> list[tuple[Criterion, bool]]:
    """A criterion is broken only by a finding that quotes this run. Without one, "broken" leaves it unjudged."""
    broken = {
        found.criterion for found in findings if found.confidence >= LIKELY and found.place.run.run_id == case.run_id
    }
    verdicts = said if isinstance(said, dict) else {}
    return [
        (criterion, criterion.text not in broken)
        for label, criterion in case.criteria.items()
        if criterion.text in broken or verdicts.get(label) == "kept"
    ]
