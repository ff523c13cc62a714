"""Sends the simulated runs through the ordinary ingest path."""

import logging
import time
from threading import Thread

from django.db import IntegrityError, close_old_connections

from attribution.analysis.coordination.humans import DEALT_WITH_EVENT
from attribution.demo import company, investigator
from attribution.demo.models import SentDay
from attribution.demo.responder import ON_CALL, guard_the_chat
from attribution.demo.traffic import EXAMPLES, MINUTE_NS, MINUTES_A_DAY, runs_of
from attribution.jobs.leases import lease
from attribution.projects.models import Project
from attribution.runs.judgements import record_review
from attribution.runs.loading import load_analysis
from attribution.sources.intake import Sender, accept
from attribution.sources.models import Source
from ingest.otlp import PROTOBUF, decode_traces, encode_traces
from ingest.records import Event, Span

logger = logging.getLogger(__name__)

HISTORY_DAYS = 30
# Older runs are sent as imported history, which pages nobody.
LIVE_MINUTES = 60
INVESTIGATED_MINUTES = 6 * 60
PAUSE_SECONDS = 20


def start() -> Project:
    """Starts the feed in a thread. It is not a job, because only a server started with `--demo` may simulate."""
    project = company.demo_project()
    Thread(target=keep_sending, args=[project], name="demo", daemon=True).start()
    return project


def catch_up(project: Project, now_ns: int, days: int = HISTORY_DAYS) -> None:
    """Sends the missing runs, newest day first. Runs resent after a crash keep their ids."""
    # The minute before this one may hold runs that have not ended.
    end = (now_ns - company.origin_ns(project)) // MINUTE_NS - 1
    sent = dict(SentDay.objects.filter(project=project).values_list("day", "minutes"))
    if not sent:
        company.configure(project)
    today = end // MINUTES_A_DAY
    for day in range(today, today - days, -1):
        midnight = day * MINUTES_A_DAY
        due = range(midnight + sent.get(day, 0), min(midnight + MINUTES_A_DAY, end))
        if due:
            split = max(end - LIVE_MINUTES - due.start, 0)
            _send(project, Source.OTLP_HTTP, due[split:])
            _send(project, Source.IMPORT, due[:split])
            _confirm_roots(project, due)
            recent = range(max(due.start, end - INVESTIGATED_MINUTES), due.stop)
            investigator.read_claims(project, recent, company.origin_ns(project))
            SentDay.objects.update_or_create(project=project, day=day, defaults={"minutes": due.stop - midnight})


def keep_sending(project: Project) -> None:
    """Returns once the project has been deleted."""
    while True:
        try:
            if not _send_if_kept(project):
                return
        except Exception:
            logger.exception("The simulated runs could not be sent; trying again in %s s", PAUSE_SECONDS)
        time.sleep(PAUSE_SECONDS)


def _send_if_kept(project: Project) -> bool:
    close_old_connections()
    kept = Project.objects.filter(pk=project.pk)
    try:
        with lease("demo") as held:
            if held and kept.exists():
                catch_up(project, time.time_ns())
                guard_the_chat(project)
    except IntegrityError:
        # Sending the history takes a while, and the project may go meanwhile.
        if kept.exists():
            raise
    return kept.exists()


def _send(project: Project, source: Source, minutes: range) -> None:
    origin_ns = company.origin_ns(project)
    runs = [run for minute in minutes for run in runs_of(minute, origin_ns)]
    if spans := [span for run in runs for span in run.play()]:
        decoded = decode_traces(encode_traces(spans), PROTOBUF)
        decoded.records.events += [event for run in runs for event in run.feedback]
        if source is Source.IMPORT:
            decoded.records.events += _answers(spans)
        accept(Sender(project, source, "the simulation"), decoded)


def _answers(spans: list[Span]) -> list[Event]:
    """Plays a responder who has dealt with the escalations, or a month of them would still be waiting."""
    return [
        Event(span.trace_id, span.span_id, span.span_id, DEALT_WITH_EVENT, span.end_ns, {"task": task, "by": ON_CALL})
        for span in spans
        for task in (e.attributes["contract_id"] for e in span.events if e.attributes.get("remedy_path") == "escalate")
    ]


def _confirm_roots(project: Project, minutes: range) -> None:
    """Plays a responder who confirms each story's true root, whatever the analysis found."""
    for minute, story in EXAMPLES.items():
        if story.confirmed_root and minute in minutes:
            example = next(runs_of(minute, company.origin_ns(project)))
            analysis = load_analysis(project, example.script.trace_id)
            if analysis and not analysis.review:
                root = next(turn for turn in analysis.run.turns if turn.agent == story.confirmed_root)
                record_review(project, analysis, root, ON_CALL)
