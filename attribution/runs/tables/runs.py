from collections.abc import Iterator
from itertools import chain

from attribution.analysis.findings import Suspect
from attribution.analysis.lineage.combinations import combination_of, known_versions
from attribution.analysis.model import Run, Turn
from attribution.analysis.patterns.traits import run_traits
from attribution.analysis.spending import Spend, total
from attribution.runs.derived import DigestedRun, Row
from attribution.runs.tables.columns import MAX_COUNT, duration_column, outcome_word, root_of, usage
from ingest.records import STATUS_ERROR
from ingest.store.rows import minute_of
from ingest.values import shortened

PREVIEW_LENGTH = 160


def run_rows(digested: DigestedRun) -> Iterator[Row]:
    analysis, run = digested.analysis, digested.analysis.run
    versions = dict.fromkeys(
        (turn.agent, f"{dimension}={version}")
        for turn in run.turns
        for dimension, version in known_versions(combination_of(turn.versions)).items()
    )
    broken = [violation.contract_id for violation in analysis.violations]
    times = [span.start_ns for span in run.spans] + [event.time_ns for event in run.events]
    yield {
        "trace_ids": run.trace_ids,
        "minutes": sorted(set(map(minute_of, times))),
        "duration_ms": duration_column(run),
        "workflow": run.workflow,
        "environment": run.environment,
        "service": run.service,
        "conversation_id": run.conversation_id,
        "user_id": run.user_id,
        "request": _preview(run.request),
        "result": _preview(run.result),
        "agents": list(dict.fromkeys(turn.agent for turn in run.turns)),
        "version_agents": [agent for agent, _ in versions],
        "versions": [version for _, version in versions],
        "contracts": sorted({*(check.contract.id for check in analysis.checks), *broken}),
        "violated_contracts": broken,
        "violation_types": [violation.type.value for violation in analysis.violations],
        "flags": list(dict.fromkeys(flag.kind.value for flag in analysis.coordination.flags)),
        "traits": run_traits(analysis),
        "guards": [active.id for active, check in analysis.guards.items() if check.could_tell],
        "verdict": analysis.chain.verdict.value,
        "conclusion": analysis.chain.conclusion,
        **_root_columns(root_of(analysis)),
        "outcome": outcome_word(analysis),
        "review": "" if analysis.review is None else "confirmed" if analysis.review.agreed else "corrected",
        "review_of": analysis.review.judged if analysis.review else "",
        "handed_to_human": analysis.coordination.handed_to_human,
        "ended": run.ended,
        "span_count": len(run.spans),
        **usage(run, chain.from_iterable(digested.spending.values())),
        **_share_columns(digested.spending),
        "error_count": _error_count(run),
        "imported": digested.imported,
        "received_at": digested.received_ns,
    }


def _share_columns(spending: dict[Turn | None, list[Spend]]) -> Row:
    """Calls that belong to no agent, or name no model, go under the empty name."""
    agents: dict[str, list[Spend]] = {}
    models: dict[str, list[Spend]] = {}
    for turn, items in spending.items():
        if turn or items:
            agents.setdefault(turn.agent if turn else "", []).extend(items)
        for item in items:
            models.setdefault(item.model, []).append(item)
    return {"by_agent": _shares(agents), "by_model": _shares(models)}


def _shares(spending: dict[str, list[Spend]]) -> list[tuple[str, int, float | None, bool]]:
    shares = []
    for name, items in (spending or {"": []}).items():
        spend = total(items)
        shares.append((name, min(spend.input_tokens + spend.output_tokens, MAX_COUNT), spend.cost, spend.uncounted))
    return shares


def _error_count(run: Run) -> int:
    """Most tools report a failure in their result, under a span whose status is fine."""
    reported = [step for step in run.steps if step.error is not None and not run.failed(step.span)]
    return len([span for span in run.spans if span.status == STATUS_ERROR and run.failed(span)]) + len(reported)


def _root_columns(root: Suspect | None) -> Row:
    return {
        "root_agent": root.turn.agent if root else "",
        "root_kind": root.kind if root else "",
        "root_field": root.field if root else "",
        "root_contract": root.violation.contract_id if root and root.violation else "",
        "root_span_id": root.turn.span.span_id if root else "",
    }


def _preview(text: str | None) -> str:
    opening = (text or "")[: 2 * PREVIEW_LENGTH].strip()
    is_one_line = opening.isprintable() and "  " not in opening
    return shortened(opening if is_one_line else " ".join(opening.split()), PREVIEW_LENGTH)
