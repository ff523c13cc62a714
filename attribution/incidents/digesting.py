from collections.abc import Iterator

from attribution.analysis.model import Versions
from attribution.analysis.patterns.traits import conversation_traits, suspect_trait
from attribution.analysis.rules import Rules
from attribution.incidents.causes import budgets_spent, find_causes
from attribution.incidents.guards.in_force import active_guards
from attribution.incidents.models import Source
from attribution.runs.derived import DigestedRun, Row
from attribution.runs.tables.columns import version_columns


def cause_rows(digested: DigestedRun) -> Iterator[Row]:
    analysis, run = digested.analysis, digested.analysis.run
    for cause in find_causes(analysis):
        turn, violation, is_rootless = cause.turn, cause.violation, cause.source is Source.OUTCOME
        ran = turn or (cause.lead.turn if cause.lead else run.result_turn if is_rootless else None)
        # The versions of a failed precondition are its consumer's.
        versions = violation.versions if violation and violation.turn is turn else ran.versions if ran else Versions()
        yield {
            "cause": cause.key(run.environment),
            "started_at": digested.place(turn.span.start_ns) if turn else digested.started_ns,
            "environment": run.environment,
            "worker": cause.worker,
            "contract": cause.contract,
            "kind": cause.kind,
            "subject": cause.subject,
            "source": cause.source.value,
            "field": cause.field_name,
            "reason": cause.reason,
            "traits": conversation_traits(analysis) if is_rootless else [],
            "suspect_trait": suspect_trait(cause.lead) if cause.lead else "",
            "versions": [f"{name}={value}" for name, value in version_columns(versions).items() if value],
            "spent": budgets_spent(analysis, cause),
            "downstream": sorted({found.worker for found in cause.downstream} - {cause.worker}),
            "sampled": turn is not None or violation is None,
            "from_absence": cause.from_absence,
            "bad": cause.bad,
            "harm": cause.harm.value,
            "escalated": cause.needs_a_person,
            "workflow": run.workflow,
            "conversation_id": run.conversation_id,
            "user_id": run.user_id,
            "imported": digested.imported,
            "received_at": digested.received_ns,
        }


def add_guards(project_id: int, rules: Rules) -> None:
    rules.guards = active_guards(project_id)
