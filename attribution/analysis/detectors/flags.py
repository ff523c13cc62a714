from collections.abc import Iterator

from attribution.analysis.calls import answering_step
from attribution.analysis.coordination.flags import Flag, FlagKind
from attribution.analysis.findings import SHOWN, Evidence, Finding

# Faults that are a root in themselves.
_ROOTS = frozenset(
    (
        FlagKind.STALL,
        FlagKind.DEPENDENCY_CYCLE,
        FlagKind.CONSTRAINT_IGNORED,
        FlagKind.UNCONFIRMED_EFFECT,
        FlagKind.DUPLICATE_DELIVERY,
        FlagKind.FOREIGN_FIELD,
        FlagKind.GOAL_CONFLICT,
        FlagKind.UNCLAIMED_TASK,
        FlagKind.REPLAN_LOOP,
    )
)


def flag_findings(flags: list[Flag]) -> Iterator[Finding]:
    """Skips flags that are also violations, since those already have a finding."""
    # A lost constraint did harm only if a later call broke one.
    harmed = any(flag.kind is FlagKind.CONSTRAINT_IGNORED for flag in flags)
    for flag in flags:
        if flag.turn and not flag.contract_id:
            quoted = {flag.decision_span_id, *flag.evidence}
            step = next((step for step in reversed(flag.turn.steps) if step.span.span_id in quoted), None)
            yield Finding(
                flag.turn,
                step or answering_step(flag.turn),
                flag.kind.value,
                flag.message,
                [Evidence(span_id, flag.kind.label, quote) for span_id, quote in flag.evidence.items()],
                {"flag": 1, SHOWN: flag.kind in _ROOTS or (harmed and flag.kind is FlagKind.CONSTRAINT_LOST)},
                decision_span_id=flag.decision_span_id,
                field=flag.subject,
            )
