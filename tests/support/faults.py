"""Runs with faults, and a clock for the job that turns them into incidents."""

import time
from datetime import timedelta

from django.utils import timezone

from attribution.incidents.from_runs import follow
from attribution.incidents.models import Cursor
from attribution.maintenance.models import cutoff
from attribution.runs.derived import derived_tables
from ingest.records import OUTCOME_EVENT, VIOLATION_EVENT
from tests.support.refunds import refund
from tests.support.spans import agent, event
from tests.support.storing import store


def turn(worker="scorer", *, age=5, model="m1", environment="production", attributes=None):
    """A run of one turn that began `age` seconds ago."""
    known = {"contract.model_version": model} | (attributes or {})
    span = agent(
        worker, task="Score it", output="done", zero_ns=time.time_ns() - int(age * 1e9), ms=1, attributes=known
    )
    span.resource = {"deployment.environment.name": environment}
    return span


def report(span, contract="score-range", kind="obligation_fail", **details):
    worker = span.attributes["gen_ai.agent.name"]
    return event(
        VIOLATION_EVENT, span, {"contract_id": contract, "worker_id": worker, "violation_type": kind} | details
    )


def outcome(span, verdict="bad"):
    return event(OUTCOME_EVENT, span, {"verdict": verdict})


def broken(count, worker="scorer", contract="score-range", **options):
    """Spans and their violations."""
    spans = [turn(worker, **options) for _ in range(count)]
    return [*spans, *(report(span, contract, message="7.3 is above 1") for span in spans)]


def healthy(count, worker="scorer", **options):
    return [turn(worker, **options) for _ in range(count)]


def tick(seconds_on=0):
    """One thorough round of the job."""
    Cursor.objects.update(resting_until=None)
    follow(timezone.now() + timedelta(seconds=seconds_on))


def arrive(project, *items, imported=False):
    store(project, *items, imported=imported)
    tick()
    return list(project.incidents.order_by("pk"))


def announcements(incident):
    return list(incident.entries.filter(announce=True).values_list("change", flat=True))


def wrong_refunds(count, age_seconds=20):
    return [span for _ in range(count) for span in refund(842.5, age_seconds=age_seconds).spans]


def expire(clickhouse, project):
    project.incidents.all().note_expiry(cutoff(-1, timezone.now()))
    for table in ("records", "trace_index", *derived_tables()):
        clickhouse.command(f"ALTER TABLE {table} DELETE WHERE project_id = {project.id} SETTINGS mutations_sync = 1")
