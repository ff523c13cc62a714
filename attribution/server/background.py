"""A worker or beat as a process of its own."""

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from threading import Event

from django.conf import settings

from attribution.jobs.supervision import is_failing
from attribution.jobs.threads import start_beat, start_worker
from attribution.monitoring import heartbeat
from attribution.monitoring.models import Role
from attribution.server.memory import stay_lean
from attribution.server.startup import announce, exiting_on_refusal, join


def run_worker(queues: Sequence[str], alive_file: Path | None) -> None:
    _join(Role.WORKER, queues)
    start_worker(queues)
    _watch(f"Backtrail is working on {', '.join(queues)}", alive_file)


def run_beat(alive_file: Path | None) -> None:
    _join(Role.BEAT, ())
    start_beat()
    _watch("Backtrail is scheduling jobs", alive_file)


def _join(role: Role, queues: Sequence[str]) -> None:
    if not settings.BROKER_URL:
        sys.exit(f"Error: `backtrail {role}` needs BACKTRAIL_BROKER_URL. Without it, `backtrail serve` runs the jobs.")
    with exiting_on_refusal():
        join(role, queues)


def _watch(greeting: str, alive_file: Path | None) -> None:
    stopping = Event()
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda *_: stopping.set())
    announce(greeting)
    stay_lean()
    while not is_failing() and not stopping.wait(1):
        if alive_file:
            alive_file.touch()
    heartbeat.leave()
    # Exit at once: jobs are safe to interrupt, and under load a digest never ends.
    os._exit(0 if stopping.is_set() else 1)
