"""Carries out the investigations that are due, one at a time for each project."""

import logging
from datetime import timedelta
from threading import Thread
from typing import Any

from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from attribution.analysis.investigation.answers import Answer
from attribution.analysis.investigation.case_file import CaseFile
from attribution.analysis.investigation.dialogue import ModelError, investigate
from attribution.analysis.model import Message
from attribution.analysis.ranking import LIKELY
from attribution.investigations import budget
from attribution.investigations.case_files import DROPS_CONTENT, case_file_of, store_findings
from attribution.investigations.criteria import record_judgements
from attribution.investigations.models import OPEN_STATES, Investigation, Investigator, State, Trigger
from attribution.investigations.project_model import NO_MODEL, endpoint_for, investigator_of, paid_reply
from attribution.jobs.leases import lease
from attribution.projects.models import Project
from attribution.runs.loading import load_analysis
from attribution.sources.masking import masker

MOST_ATTEMPTS = 5
FIRST_RETRY, LONGEST_RETRY = timedelta(seconds=15), timedelta(hours=1)
# The sample stops at this share of the budget, which keeps the rest for complaints and people.
SAMPLE_SHARE = 0.5

logger = logging.getLogger(__name__)


def start_workers() -> list[Thread]:
    """A thread for each project, so a model that hangs holds up no job and no other project."""
    project_ids = _due().order_by().values_list("project", flat=True).distinct()
    workers = [Thread(target=_run_worker, args=[pk], name=f"investigator-{pk}", daemon=True) for pk in project_ids]
    for worker in workers:
        worker.start()
    return workers


def work_through(project_id: int) -> None:
    with lease(f"investigator-{project_id}") as held:
        # We hold the lease, so any investigation marked as running was left by a process that died.
        while held and (investigation := _due().filter(project_id=project_id).order_by("trigger", "-id").first()):
            _attempt(investigation)


def _due() -> QuerySet[Investigation]:
    now = timezone.now()
    resting = Q(project__investigator__resting_until__gt=now) & ~Q(trigger=Trigger.REQUEST)
    return Investigation.objects.filter(state__in=OPEN_STATES, due_at__lte=now).exclude(resting)


def _run_worker(project_id: int) -> None:
    try:
        work_through(project_id)
    except Exception:
        logger.exception("The investigations of project %s will be tried again", project_id)
    finally:
        connection.close()


def _attempt(investigation: Investigation) -> None:
    if investigation.attempts >= MOST_ATTEMPTS:
        _end(investigation, State.FAILED, problem="It was interrupted again and again.")
        return
    _note(investigation, state=State.RUNNING, problem="", attempts=investigation.attempts + 1)
    try:
        _carry_out(investigation)
    except ModelError as error:
        _put_off(investigation, error)
    except Exception:
        logger.exception("The investigation of run %s broke off", investigation.run_id)
        _put_off(investigation, ModelError("Backtrail could not finish it; its log says why.", temporary=True))


def _carry_out(investigation: Investigation) -> None:
    project = investigation.project
    investigator = investigator_of(project)
    if not (endpoint := endpoint_for(investigator)):
        raise ModelError(NO_MODEL)
    case = _readable_case(project, investigation.run_id, investigator.case_chars)
    same = {"fingerprint": case.fingerprint, "model": endpoint.model}
    if project.investigations.filter(run_id=investigation.run_id, state=State.DONE, **same).exists():
        investigation.delete()
        return
    is_resumed = (investigation.fingerprint, investigation.model) == (case.fingerprint, endpoint.model)
    _note(investigation, steps=len(case.steps), replies=investigation.replies if is_resumed else [], **same)
    unreplayed, trigger = list(investigation.replies), Trigger(investigation.trigger)

    def ask(messages: list[Message]) -> str:
        if unreplayed:
            return str(unreplayed.pop(0))
        share = SAMPLE_SHARE if trigger is Trigger.SAMPLE else 1
        reply = paid_reply(investigator, messages, trigger.name.lower(), as_json=True, share=share)
        # PostgreSQL's JSON type refuses NUL.
        text = case.mask(reply.text).replace("\0", "")
        tokens = investigation.tokens + reply.input_tokens + reply.output_tokens
        _note(investigation, replies=[*investigation.replies, text], tokens=tokens)
        return text

    conclude(investigation, investigate(case, ask, endpoint.model))


def _readable_case(project: Project, run_id: str, most_chars: int) -> CaseFile:
    if masker(project.id).drop_content:
        raise ModelError(DROPS_CONTENT)
    if not (analysis := load_analysis(project, run_id)):
        raise ModelError("The run is no longer stored.")
    case = case_file_of(project, analysis)
    if not case.has_content:
        raise ModelError("The run records nothing that its agents said or did, so there is nothing to read.")
    if len(case.text) > most_chars:
        raise ModelError(f"Its {len(case.steps):,} steps do not fit a case file of {most_chars:,} characters.")
    return case


def conclude(investigation: Investigation, answer: Answer) -> None:
    # A trace may have been deleted while the model read it, and no quote may bring it back.
    analysis = load_analysis(investigation.project, investigation.run_id)
    stored = {span.trace_id for run in analysis.run.conversation for span in run.spans} if analysis else set()
    findings = [finding for finding in answer.findings if finding.place.trace_id in stored]
    store_findings(investigation.project, findings)
    if analysis and investigation.sampled:
        record_judgements(investigation.project, analysis.run, answer.criteria)
    likely = sum(finding.confidence >= LIKELY for finding in findings)
    _end(
        investigation, State.DONE, findings=len(findings), likely_findings=likely, refused_findings=len(answer.refusals)
    )


def _put_off(investigation: Investigation, error: ModelError) -> None:
    if error.temporary and isinstance(error, budget.OverBudgetError):
        _note(
            investigation,
            state=State.WAITING,
            problem=str(error),
            due_at=budget.renewal(),
            attempts=investigation.attempts - 1,
        )
        return
    if error.temporary:
        wait = max(FIRST_RETRY * 3 ** (investigation.attempts - 1), timedelta(seconds=error.retry_after))
        due_at = timezone.now() + min(wait, LONGEST_RETRY)
        Investigator.objects.update_or_create(project_id=investigation.project_id, defaults={"resting_until": due_at})
        if investigation.attempts < MOST_ATTEMPTS:
            _note(investigation, state=State.WAITING, problem=str(error), due_at=due_at)
            return
    _end(investigation, State.FAILED, problem=str(error))


def _end(investigation: Investigation, state: State, **fields: Any) -> None:
    _note(investigation, state=state, replies=[], ended_at=timezone.now(), **fields)


def _note(investigation: Investigation, **fields: Any) -> None:
    """Uses `update`, because `save` would recreate a row that a deletion request has removed."""
    Investigation.objects.filter(pk=investigation.pk).update(**fields)
    for name, value in fields.items():
        setattr(investigation, name, value)
