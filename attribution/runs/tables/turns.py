from collections.abc import Iterator

import msgspec

from attribution.analysis.attempts import retries, timeouts
from attribution.analysis.compliance import charges, turn_results, unkept_clauses
from attribution.runs.derived import DigestedRun, Row
from attribution.runs.tables.columns import duration_column, outcome_word, root_of, usage, version_columns


def turn_rows(digested: DigestedRun) -> Iterator[Row]:
    analysis, run = digested.analysis, digested.analysis.run
    root, outcome = root_of(analysis), outcome_word(analysis)
    charged = {turn for turn, _ in charges(analysis)}
    results, unkept, retried = turn_results(analysis), unkept_clauses(analysis), retries(run, charged)
    for turn in run.turns:
        yield {
            "worker": turn.agent,
            "started_at": digested.place(turn.span.start_ns),
            "trace_id": turn.span.trace_id,
            "span_id": turn.span.span_id,
            "role": turn.role.value,
            "dispatcher": turn.dispatcher.agent if turn.dispatcher else "",
            "workflow": run.workflow,
            "environment": run.environment,
            "duration_ms": duration_column(turn),
            **usage(turn, digested.spending[turn]),
            "error_count": len([step for step in turn.steps if step.error is not None]),
            "retries": retried[turn],
            "timeouts": timeouts(turn),
            "failed": turn.error is not None,
            **version_columns(turn.versions),
            "checks": _json(results[turn]) if results.get(turn) else "",
            "clauses": _json(unkept.get(turn, {})) if results.get(turn) else "",
            "violated": turn in charged,
            "is_root": root is not None and root.turn is turn,
            "run_outcome": outcome,
        }


def _json(value: object) -> str:
    return msgspec.json.encode(value, order="sorted").decode()
