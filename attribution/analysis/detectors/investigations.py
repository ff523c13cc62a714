"""Findings that models and other outside readers stored as records. Reading them calls no model."""

from collections.abc import Iterator

from attribution.analysis.excerpts import cite
from attribution.analysis.findings import STATED, Basis, Evidence, Finding
from attribution.analysis.investigation.quote_check import Place
from attribution.analysis.investigation.records import stored_findings
from attribution.analysis.model import LLM_STEP, Run, Turn


def investigated_steps(run: Run) -> Iterator[Finding]:
    for found in stored_findings(run):
        place = found.place
        if turn := place.turn or _next_turn(place):
            tool = place.step.name if place.step and place.step.kind is not LLM_STEP else ""
            evidence = [cite(place.span_id, f"From the {tool} call" if tool else f"{turn.agent} said", found.quote)]
            if found.criterion:
                evidence.append(Evidence("", "The contract's criterion", found.criterion))
            yield Finding(
                turn,
                place.step,
                found.kind,
                found.reason,
                evidence,
                {STATED: found.confidence},
                Basis.MODEL,
                field=tool,
                author=found.author,
                concerns=found.concerns or run.run_id,
            )


def _next_turn(place: Place) -> Turn | None:
    """The turn to blame for a call that no agent made: the next one to end, or else the last."""
    start_ns, turns = place.step.span.start_ns if place.step else 0, place.run.turns
    return next((turn for turn in turns if turn.span.end_ns > start_ns), turns[-1] if turns else None)
