from collections.abc import Iterator
from zlib import crc32

from attribution.analysis.compliance import charges
from attribution.analysis.drift.fields import output_fields
from attribution.analysis.lineage.combinations import lineage_texts
from attribution.analysis.timing import measured_ms
from attribution.runs.derived import DigestedRun, Row, derived_table
from attribution.runs.tables.columns import outcome_word, root_of

MAX_COUNT = 2**31 - 1
NO_FIELDS = ((), (), (), ())


@derived_table("turn_values")
def turn_value_rows(digested: DigestedRun) -> Iterator[Row]:
    analysis, run = digested.analysis, digested.analysis.run
    root, in_bad_run = root_of(analysis), outcome_word(analysis) == "bad"
    charged = {turn for turn, _ in charges(analysis)} if analysis.violations else ()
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
            "is_root": root is not None and root.turn is turn,
            "in_bad_run": in_bad_run,
            "imported": digested.imported,
            "field_names": names,
            "field_kinds": kinds,
            "field_numbers": numbers,
            "field_labels": labels,
        }
