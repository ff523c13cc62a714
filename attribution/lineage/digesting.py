from collections.abc import Iterator
from zlib import crc32

from attribution.analysis.compliance import DECIDED, charges, turn_results
from attribution.analysis.drift.fields import output_fields
from attribution.analysis.lineage.combinations import lineage_texts
from attribution.analysis.rules import Rules
from attribution.analysis.timing import measured_ms
from attribution.lineage.fingerprint_texts import learned_gaps
from attribution.runs.derived import DigestedRun, Row
from attribution.runs.tables.columns import outcome_word, root_of

MAX_COUNT = 2**31 - 1
NO_FIELDS = ((), (), (), ())


def add_gaps(project_id: int, rules: Rules) -> None:
    rules.gaps = learned_gaps(project_id)


def turn_value_rows(digested: DigestedRun) -> Iterator[Row]:
    analysis, run = digested.analysis, digested.analysis.run
    root, in_bad_run = root_of(analysis), outcome_word(analysis) == "bad"
    charged = {turn for turn, _ in charges(analysis)} if analysis.violations else ()
    results = turn_results(analysis) if analysis.checks else {}
    for turn, (combination, upstream) in zip(run.turns, lineage_texts(run.turns), strict=True):
        if not turn.ended:
            continue
        fields = output_fields(turn.output) if turn.output else []
        names, kinds, numbers, labels = zip(*fields, strict=True) if fields else NO_FIELDS
        yield {
            "worker": turn.agent,
            "environment": run.environment,
            "started_at": digested.place(turn.span.start_ns) // 1000,
            "key": crc32((turn.span.trace_id + turn.span.span_id).encode()),
            "combination": combination,
            "upstream": upstream,
            "duration_ms": -1 if (took := measured_ms(turn.span)) is None else took,
            "input_tokens": max(0, min(turn.input_tokens, MAX_COUNT)),
            "output_tokens": max(0, min(turn.output_tokens, MAX_COUNT)),
            "output_length": -1 if turn.output is None else len(turn.output),
            "failed": turn.error is not None,
            "violated": turn in charged,
            "checked": 1 if not DECIDED.isdisjoint(results.get(turn, {}).values()) else -1,
            "is_root": root is not None and root.turn is turn,
            "in_bad_run": in_bad_run,
            "imported": digested.imported,
            "field_names": names,
            "field_kinds": kinds,
            "field_numbers": numbers,
            "field_labels": labels,
        }
