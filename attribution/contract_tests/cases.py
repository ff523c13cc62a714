"""Saves an incident's failing turn as a case, and forgets it on request."""

from collections.abc import Collection

import msgspec

from attribution.analysis.findings import Analysis
from attribution.analysis.text.words import name_key
from attribution.contract_tests.extraction import UntestableError, case_of
from attribution.contract_tests.models import SavedCase
from attribution.incidents.causes import find_causes
from attribution.incidents.models import Incident
from attribution.incidents.queries.runs import typical_runs
from attribution.incidents.queries.selection import Selection
from attribution.projects.models import Project
from attribution.runs.loading import load_analysis
from ingest.values import storable

TRIED_RUNS = 5


def save_case(incident: Incident) -> SavedCase:
    """From the most typical run that can be tested. Raises UntestableError."""
    refusals = []
    for run in typical_runs(Selection.of(incident), incident.began_at, TRIED_RUNS) if incident.has_runs else ():
        if analysis := load_analysis(incident.project, run.run_id):
            try:
                return _save(incident, analysis)
            except UntestableError as refusal:
                refusals.append(refusal)
    raise refusals[0] if refusals else UntestableError("No run of this incident is stored now.")


def _save(incident: Incident, analysis: Analysis) -> SavedCase:
    run, keys = analysis.run, {incident.key, *incident.merged.values_list("key", flat=True)}
    own = (cause for cause in find_causes(analysis) if incident.is_overflow or cause.key(run.environment) in keys)
    cause = next(own, None)
    if not (cause and cause.turn):
        raise UntestableError("The failing turn is not among the spans that arrived.")
    details = {
        "incident": incident,
        "name": f"incident {incident.pk}, turn {cause.turn.span.span_id}",
        "worker": storable(cause.turn.agent),
        "trace_ids": run.trace_ids,
        "user_id": storable(run.user_id),
        "conversation_id": storable(run.conversation_id),
        "document": msgspec.json.encode(case_of(analysis, cause, cause.turn)).decode(),
    }
    return incident.project.test_cases.get_or_create(
        defaults=details, run_id=run.run_id, span_id=cause.turn.span.span_id
    )[0]


def cases_for(project: Project, worker: str) -> list[SavedCase]:
    """As in a contract, the name's case and separators are ignored."""
    names = [
        name for name in set(project.test_cases.values_list("worker", flat=True)) if name_key(name) == name_key(worker)
    ]
    return list(project.test_cases.filter(worker__in=names))


def forget(project_id: int, trace_ids: Collection[str] = (), user_id: str = "", conversation_id: str = "") -> int:
    """For a deletion request."""
    cases, covered = SavedCase.objects.filter(project_id=project_id), set(trace_ids)
    found = [
        case.pk
        for case in cases.defer("document")
        if not covered.isdisjoint(case.trace_ids)
        or (user_id and case.user_id == user_id)
        or (conversation_id and case.conversation_id == conversation_id)
    ]
    return cases.filter(pk__in=found).delete()[0]
