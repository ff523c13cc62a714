"""The serving process. The embedded engine belongs to the process that opens it, so all start-up work happens here."""

import multiprocessing
import os
from threading import Thread

from django.conf import settings

from attribution.demo import feed
from attribution.jobs.celery import QUEUES
from attribution.jobs.threads import start_beat, start_worker
from attribution.monitoring.models import Role
from attribution.projects import bootstrap
from attribution.server.asgi import Application
from attribution.server.grpc_port import GrpcPort
from attribution.server.memory import stay_lean
from attribution.server.startup import announce, exiting_on_refusal, join
from attribution.server.welcome import welcome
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
    """A job may stop at any point. An ordinary exit would wait for those that run, and make Celery's next one fail."""
    if not settings.BROKER_URL:
        os._exit(0)


def _exit_with_parent() -> None:
    """A killed supervisor must not leave this process holding the port and the data folder."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
