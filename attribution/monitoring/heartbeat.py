"""Each process notes in the database that it is alive, with its metrics, so that any web process can speak for all."""

import logging
import os
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from threading import Lock

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, InterfaceError, close_old_connections
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac
from kombu.exceptions import OperationalError as BrokerError
from prometheus_client import disable_created_metrics, generate_latest

from attribution.jobs.celery import app
from attribution.jobs.leases import lease
from attribution.jobs.supervision import keep_running
from attribution.monitoring.models import SILENCE, Process, Role

PERIOD_SECONDS = 4
FORGOTTEN_AFTER = timedelta(hours=1)

logger = logging.getLogger(__name__)
disable_created_metrics()  # type: ignore[no-untyped-call]

_this = Process(role=Role.WEB, reaches_broker=True)
# Otherwise an older reading could be saved over a newer one, which Prometheus would take for a restart.
_saving = Lock()


def start(role: Role, queues: Sequence[str]) -> None:
    """Raises ImproperlyConfigured if this process could not work with those that are running."""
    _this.role, _this.queues = role, list(queues)
    _this.secret_mark = salted_hmac(__name__, "", algorithm="sha256").hexdigest()[:12]
    _this.embedded_folder = "" if settings.CLICKHOUSE_URL else str(settings.DATA_DIR)
    Process.objects.filter(seen_at__lt=Now() - FORGOTTEN_AFTER).delete()
    if settings.DATABASE_URL or settings.CLICKHOUSE_URL:
        with lease("joining", wait=True):
            for other in Process.objects.alive():
                _refuse_to_differ(other)
            save()
        keep_running("heartbeat", _keep_saving)


def save() -> None:
    with _saving:
        _this.name = f"{socket.gethostname()}:{os.getpid()}"
        _this.metrics, _this.seen_at = generate_latest().decode(), Now()
        _this.save()


def leave() -> None:
    """For a process that is about to end. The lock is kept, so that no heartbeat brings the row back."""
    if _saving.acquire(timeout=PERIOD_SECONDS):
        with suppress(DatabaseError, InterfaceError):
            close_old_connections()
            Process.objects.filter(name=_this.name).delete()


def _refuse_to_differ(other: Process) -> None:
    if other.embedded_folder != _this.embedded_folder:
        raise ImproperlyConfigured(
            f"The running process '{other}' shares this database but not this ClickHouse. "
            "Give all processes the same BACKTRAIL_CLICKHOUSE_URL."
        )
    if other.secret_mark != _this.secret_mark:
        raise ImproperlyConfigured(
            f"The running process '{other}' has another secret key, so logins and alert channels would work on only "
            f"one of the two. Give all processes the same BACKTRAIL_SECRET_KEY. To change it, first stop them all for "
            f"{SILENCE.seconds} seconds."
        )


def _keep_saving() -> None:
    while True:
        _this.reaches_broker = _reaches_broker()
        try:
            close_old_connections()
            save()
        except (DatabaseError, InterfaceError) as error:
            logger.warning("The heartbeat was not saved: %s", error)
        time.sleep(PERIOD_SECONDS)


def _reaches_broker() -> bool:
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except (BrokerError, OSError):
        return False
    return True
