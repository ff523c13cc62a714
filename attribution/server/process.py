"""The serving process. The embedded engine belongs to the process that opens it, so all start-up work happens here."""

import multiprocessing
import os
from threading import Thread

import click
from django.conf import settings

from attribution.demo import feed
from attribution.jobs.celery import QUEUES
from attribution.jobs.threads import start_beat, start_worker
from attribution.monitoring.models import Role
from attribution.projects import bootstrap
from attribution.projects.addresses import environment_lines
from attribution.projects.bootstrap import FirstStart
from attribution.server.asgi import Application
from attribution.server.grpc_port import GrpcPort
from attribution.server.memory import stay_lean
from attribution.server.startup import announce, exiting_on_refusal, join
from attribution.sources.intake import store_missing_rules


def start(demo: bool, grpc: GrpcPort | None) -> Application:
    Thread(target=_exit_with_parent, name="parent-watch", daemon=True).start()
    with exiting_on_refusal():
        join(Role.WEB)
        first_start = bootstrap.prepare(settings.BOOTSTRAP_KEY)
        store_missing_rules()
    application = Application(on_shutdown=_leave_jobs)
    if not settings.BROKER_URL:
        start_worker(QUEUES)
        start_beat()
    if grpc:
        announce(grpc.listen())
    announce(welcome(first_start, settings.PUBLIC_URL))
    if demo:
        announce(f"Simulated runs are arriving at {settings.PUBLIC_URL}{feed.start().get_absolute_url()}\n")
    stay_lean()
    return application


def _leave_jobs() -> None:
    """Jobs are safe to interrupt. A normal exit would wait for running ones, and make Celery's next one fail."""
    if not settings.BROKER_URL:
        os._exit(0)


def _exit_with_parent() -> None:
    """A killed supervisor must not leave this process holding the port and the data folder."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def welcome(first_start: FirstStart, base_url: str) -> str:
    lines = [f"Backtrail is serving at {click.style(base_url, bold=True)}"]
    if first_start.setup_path:
        link = click.style(base_url + first_start.setup_path, bold=True)
        lines += ["", "Create the admin account here (the link works once):", f"  {link}"]
    if first_start.ingest_key:
        lines += ["", "Point your agents at it (this ingest key is not shown again):"]
        lines += [f"  {line}" for line in environment_lines(base_url, first_start.ingest_key)]
    return "\n".join([*lines, ""])
