"""Removes what a deletion request covers from everywhere but ClickHouse."""

import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from django.db import connection
from django.db.models import Model
from django.utils import timezone

from attribution.contract_tests import cases
from attribution.contract_tests.models import SavedCase
from attribution.drift.models import Drift, Series, Watch
from attribution.explore import saved_views
from attribution.explore.models import SavedView
from attribution.incidents import evidence, patterns
from attribution.incidents.models import Entry, Incident, KeptRun, Pattern
from attribution.investigations import queueing
from attribution.investigations.models import Investigation
from attribution.jobs.leases import lease
from attribution.maintenance.deletion_scope import NAMED_BY, spellings
from attribution.maintenance.models import Deletion, Subject
from attribution.projects.audit import TEXT_LIMIT
from attribution.projects.models import AuditEntry, Project
from attribution.sources.folder import set_aside_folder
from attribution.sources.masking import masker
from attribution.sources.models import Rejection, WatchedFile

MARK = "[deleted]"
# A shorter id, such as 42, cannot be told from a count in a sentence.
SHORTEST_ID = 4
IDS_A_QUERY = 10_000
# For each model, the way to its project and the fields whose sentences may quote a trace.
QUOTING: dict[type[Model], tuple[str, list[str]]] = {
    Incident: ("project", ["title", "cause", "paging_reason"]),
    Entry: ("incident__project", ["text"]),
    Series: ("project", ["description", "normal", "smallest_change"]),
    Drift: ("series__project", ["description"]),
    Rejection: ("project", ["reason"]),
    WatchedFile: ("project", ["passed_problem", "end_problem"]),
}
TASK_ACTIONS = ("dealt with task", "reopened task")
LABEL = re.compile("“([^“”]*)”")
TRACE_ID = re.compile("[0-9a-f]{32}")


def forget(deletion: Deletion) -> None:
    """Call after the rows are erased. Taking the leases waits out any job that had already read them."""
    if deletion.subject == Subject.PROJECT:
        if not Project.objects.filter(slug=deletion.value).exists():
            shutil.rmtree(set_aside_folder(Project(slug=deletion.value)), ignore_errors=True)
    elif project := Project.objects.filter(pk=deletion.project_id).first():
        with lease("drift", wait=True), lease("drift-incidents", wait=True), lease("incidents", wait=True):
            _forget_evidence(deletion)
            for incident in patterns.forget_quotations(project.id, MARK):
                project.audit_entries.filter(target__startswith=f"#{incident.pk} ").update(target=str(incident))
            _rewrite_sentences(project, _redactor(deletion))
            Watch.objects.filter(project=project).update(due_at=timezone.now())
        tasks = {label[:TEXT_LIMIT] for label in deletion.labels}
        entries = project.audit_entries.filter(action__in=TASK_ACTIONS)
        for task in tasks.intersection(entries.values_list("target", flat=True)):
            entries.filter(target=task).update(target=MARK)
        saved_views.forget(project, _mention(deletion))
        _remove_set_aside(project, deletion)


def set_aside_files(project: Project) -> Iterator[Path]:
    return (file for file in set_aside_folder(project).rglob("*") if file.is_file())


def compact_database() -> bool:
    """Deleted text lingers in free pages and old row versions. False if a reader is in the way."""
    models: list[type[Model]] = [*QUOTING, KeptRun, Pattern, SavedCase, SavedView, Investigation, Deletion, AuditEntry]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(f"VACUUM FULL {', '.join(model._meta.db_table for model in models)}")
            return True
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return not cursor.fetchone()[0]


def _forget_evidence(deletion: Deletion) -> None:
    trace_ids = [*deletion.trace_ids, *deletion.former_mates]
    wanted: list[dict[str, Any]] = [
        {"trace_ids": trace_ids[start : start + IDS_A_QUERY]} for start in range(0, len(trace_ids), IDS_A_QUERY)
    ]
    for ids in wanted:
        queueing.forget(deletion.project_id, **ids)
    if deletion.subject in NAMED_BY:
        field, project_id = NAMED_BY[deletion.subject][0], deletion.project_id
        stored = [*KeptRun.objects.filter(incident__project=project_id).values_list(field, flat=True)]
        stored += [
            text for case in SavedCase.objects.filter(project=project_id).defer("document") for text in case.ids(field)
        ]
        wanted += [{field: text} for text in spellings(project_id, deletion.value, stored)]
    for ids in wanted:
        evidence.forget(deletion.project_id, **ids)
        cases.forget(deletion.project_id, **ids)
    # With no kept run left, the cause may quote a deleted run, so it is blanked.
    Incident.objects.with_runs().filter(project_id=deletion.project_id, kept_runs=None).update(cause="")


def _mention(deletion: Deletion) -> re.Pattern[str]:
    """Matches the subject's id in text, or nothing once `deletion.value` has been blanked."""
    either = "|".join(map(re.escape, spellings(deletion.project_id, deletion.value)))
    return re.compile(rf"(?<![\w-])({either})(?![\w-])" if deletion.value else "(?!)")


def _redactor(deletion: Deletion) -> Callable[[str], str]:
    labels, mention = set(deletion.labels), _mention(deletion)

    def redact(text: str) -> str:
        text = LABEL.sub(lambda quote: MARK if quote[1] in labels else quote[0], text)
        return mention.sub(MARK, text) if len(deletion.value) >= SHORTEST_ID else text

    return redact


def _rewrite_sentences(project: Project, redact: Callable[[str], str]) -> None:
    for model, (owner, fields) in QUOTING.items():
        rows = model._default_manager.filter(**{owner: project})
        for field in fields:
            for pk, text in rows.exclude(**{field: ""}).values_list("pk", field):
                if (redacted := redact(text)) != text:
                    rows.filter(pk=pk, **{field: text}).update(**{field: redacted})


def _remove_set_aside(project: Project, deletion: Deletion) -> None:
    """Deletes each set-aside file that names the subject. Unreadable input cannot be removed in part."""
    trace_ids, mention = set(deletion.trace_ids), _mention(deletion)
    reveal = masker(project.id).revealing(deletion.value)
    for file in set_aside_files(project):
        text = reveal(file.read_text(errors="replace"))
        if mention.search(text) or not trace_ids.isdisjoint(TRACE_ID.findall(text.lower())):
            file.unlink()
