"""Copies of a few typical runs' chains, so that an incident can be understood after its traces have expired."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from attribution.analysis.documents import chain_document
from attribution.analysis.excerpts import excerpt
from attribution.analysis.findings import Analysis
from attribution.incidents.models import Incident, KeptRun, KeptTrace
from attribution.incidents.queries.runs import AffectedRun
from attribution.runs.loading import load_analyses
from attribution.runs.views.chain import chain_steps
from ingest.json_text import json_text

KEPT_RUNS = 3
MAX_TEXT_CHARACTERS = 4000
MAX_VIOLATIONS = 20


def keep(incident: Incident, typical: Sequence[AffectedRun]) -> None:
    """Copies that are no longer typical are deleted, except those of expired runs while there is room."""
    digests = dict(incident.kept_runs.values_list("run_id", "digested_ns"))
    changed = [run.run_id for run in typical if digests.get(run.run_id) != run.digested_ns]
    analyses = load_analyses(incident.project, changed)
    for rank, run in enumerate(typical):
        if run.run_id not in changed:
            incident.kept_runs.filter(run_id=run.run_id).exclude(rank=rank).update(rank=rank)
        elif analysis := analyses.get(run.run_id):
            _copy(incident, run, rank, analysis)
    others = incident.kept_runs.exclude(run_id__in=[run.run_id for run in typical])
    expired_before = incident.expired_before
    spared = others.filter(started_at__lt=expired_before)[: KEPT_RUNS - len(typical)] if expired_before else []
    others.exclude(pk__in=[run.pk for run in spared]).delete()
    others.update(rank=KEPT_RUNS)


@transaction.atomic
def _copy(incident: Incident, run: AffectedRun, rank: int, analysis: Analysis) -> None:
    document: dict[str, Any] = {**chain_document(analysis)}
    document["violations"] = document["violations"][:MAX_VIOLATIONS]
    decision = chain_steps(analysis).decision
    document["decided_by"] = decision and (decision.planner.agent if decision.planner else decision.span.name)
    texts = {"result": analysis.run.result, "request": analysis.run.request, "decision": decision and decision.quote}
    for name, text in texts.items():
        document[name] = text and excerpt(text, MAX_TEXT_CHARACTERS)
    incident.kept_runs.filter(run_id=run.run_id).delete()
    kept = incident.kept_runs.create(
        run_id=run.run_id,
        rank=rank,
        digested_ns=run.digested_ns,
        started_at=run.run_started_at,
        user_id=analysis.run.conversation_user.replace("\0", ""),
        conversation_id=run.conversation_id.replace("\0", ""),
        document=json_text(document),
    )
    KeptTrace.objects.bulk_create(KeptTrace(run=kept, trace_id=trace_id) for trace_id in analysis.run.trace_ids)


@transaction.atomic
def forget(project_id: int, trace_ids: Collection[str] = (), user_id: str = "", conversation_id: str = "") -> int:
    """For a deletion request, after its rows are gone: drops the copies and the sentences quoted from them."""
    wanted = Q(traces__trace_id__in=trace_ids)
    if user_id:
        wanted |= Q(user_id=user_id)
    if conversation_id:
        wanted |= Q(conversation_id=conversation_id)
    found = set(KeptRun.objects.filter(wanted, incident__project_id=project_id).values_list("pk", flat=True))
    incidents = Incident.objects.filter(project_id=project_id)
    incidents.filter(kept_runs__in=found).update(cause="")
    incidents.filter(merged_into=None).with_runs().update(review_at=timezone.now())
    KeptRun.objects.filter(pk__in=found).delete()
    return len(found)
