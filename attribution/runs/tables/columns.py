"""Columns that several tables have."""

import math
from collections.abc import Iterable

from attribution.analysis.findings import Analysis, Suspect, Verdict
from attribution.analysis.lineage.combinations import DIMENSIONS, combination_of
from attribution.analysis.model import LLM_STEP, TOOL_STEP, Run, Turn, Versions
from attribution.analysis.spending import Spend, total
from attribution.analysis.timing import measured_ms
from attribution.runs.derived import Row

MAX_COUNT = 2**48  # Above any true count of tokens, and far enough below the column's limit to be summed.


def duration_column(work: Run | Turn) -> float:
    """NaN where it was not measured, which percentiles leave out."""
    return math.nan if (took := measured_ms(work)) is None else took


def usage(work: Run | Turn, items: Iterable[Spend]) -> Row:
    kinds, spend = [step.kind for step in work.steps], total(items)
    return {
        "input_tokens": max(0, min(spend.input_tokens, MAX_COUNT)),
        "output_tokens": max(0, min(spend.output_tokens, MAX_COUNT)),
        "cost": spend.cost,
        "uncounted": spend.uncounted,
        "llm_calls": kinds.count(LLM_STEP),
        "tool_calls": kinds.count(TOOL_STEP),
    }


def version_columns(versions: Versions) -> Row:
    return dict(zip(DIMENSIONS, combination_of(versions), strict=True))


def outcome_word(analysis: Analysis) -> str:
    return "" if analysis.outcome is None else "bad" if analysis.outcome.bad else "good"


def root_of(analysis: Analysis) -> Suspect | None:
    chain = analysis.chain
    return chain.suspects[0] if chain.verdict is Verdict.ATTRIBUTED and chain.suspects else None
