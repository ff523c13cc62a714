"""Verdicts, scores and reviews of a run. They are stored as events of its trace, so they survive a rebuild."""

import time
import uuid

from django.core.exceptions import ValidationError
from django.http import Http404

from attribution.analysis.findings import Analysis
from attribution.analysis.model import Step, Turn
from attribution.analysis.outcomes import JUDGED_MODEL, OF_CONVERSATION, WITHDRAWN, standing
from attribution.projects.models import Project
from attribution.sources.deleted_traces import REASON
from attribution.sources.masking import erased, masker
from attribution.trace_store import clickhouse, writer
from ingest.records import OUTCOME_EVENT, REVIEW_EVENT, Attributes, Event, Records
from ingest.store.conversations import latest_trace


class RunErasedError(ValidationError, Http404):
    """The API answers it as bad input, and a page as a run that is gone."""

    def __init__(self) -> None:
        super().__init__({"trace_id": f"{REASON}."})


def record_outcome(
    project: Project,
    trace_id: str,
    verdict: str,
    source: str,
    value: str = "",
    note: str = "",
    of_conversation: bool = False,
) -> None:
    """`verdict` is "good" or "bad". The trace need not have arrived."""
    said = {"verdict": verdict, "value": value, "note": note, "source": source}
    _record(project, trace_id, "", OUTCOME_EVENT, said | (OF_CONVERSATION if of_conversation else {}))


def record_score(
    project: Project, trace_id: str, score: float, evaluator: str, note: str = "", of_conversation: bool = False
) -> None:
    """Stores the raw score and no verdict, so that a rule set later applies to it too."""
    said = {"score": score, "note": note, "source": evaluator}
    _record(project, trace_id, "", OUTCOME_EVENT, said | (OF_CONVERSATION if of_conversation else {}))


def latest_trace_of(project: Project, conversation_id: str) -> str | None:
    """Also tries the masked id, since one such as an e-mail address may have been stored masked."""
    return latest_trace(clickhouse(), project.id, {conversation_id, masker(project.id).text(conversation_id)})


def record_review(
    project: Project, analysis: Analysis, root: Turn, source: str, note: str = "", step: Step | None = None
) -> None:
    """Confirms the root that the analysis named, or corrects it to another turn or step of the conversation."""
    earlier, suspects = analysis.review, analysis.chain.suspects
    # After a correction the first suspect is the responder's own, and agreeing with it proves nothing.
    agreed = (
        bool(suspects)
        and suspects[0].turn is root
        and step in (None, suspects[0].step)
        and (earlier is None or earlier.agreed)
    )
    judged = earlier.judged if earlier else suspects[0].author if suspects else ""
    attributes = {"agreed": agreed, "source": source, "note": note, JUDGED_MODEL: judged}
    trace_id = root.span.trace_id if root in analysis.run.turns else analysis.run.run_id
    _record(project, trace_id, (step or root).span.span_id, REVIEW_EVENT, attributes)


def withdraw(project: Project, analysis: Analysis, event_id: str, source: str) -> bool:
    """Takes back the run's latest verdict or review, so that the one before it counts. False for any other event."""
    for name in (OUTCOME_EVENT, REVIEW_EVENT):
        for event in standing(analysis.run, name)[-1:]:
            if event.event_id == event_id:
                # A sender's clock may be ahead of ours, and the withdrawal must come after.
                said: Attributes = {"verdict": WITHDRAWN, "source": source}
                _record(project, analysis.run.run_id, "", name, said, after_ns=event.time_ns)
                return True
    return False


def _record(
    project: Project, trace_id: str, span_id: str, name: str, attributes: Attributes, after_ns: int = 0
) -> None:
    if trace_id in erased(project.id):
        raise RunErasedError
    event = Event(trace_id, span_id, uuid.uuid4().hex, name, max(time.time_ns(), after_ns + 1), attributes)
    writer().write(project.id, masker(project.id).records(Records(events=[event])))
