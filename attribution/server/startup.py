"""What every long-lived process does first: web, worker or beat."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
from clickhouse_connect.driver.exceptions import ClickHouseError
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError

from attribution.jobs import bookkeeping
from attribution.monitoring import heartbeat
from attribution.monitoring.models import Role
from attribution.monitoring.tracing import export_own_traces
from attribution.sources.folder import inbox
from attribution.trace_store import migrate_all
from ingest.store.errors import StorageUnavailable
from ingest.store.migrations import SchemaError

logger = logging.getLogger(__name__)


def join(role: Role, queues: Sequence[str] = ()) -> None:
    logging.captureWarnings(True)
    migrate_all()
    bookkeeping.start()
    heartbeat.start(role, queues)
    export_own_traces(role)
    inbox().mkdir(exist_ok=True)


@contextmanager
def exiting_on_refusal() -> Iterator[None]:
    try:
        yield
    except (ImproperlyConfigured, SchemaError, StorageUnavailable) as error:
        sys.exit(f"Error: {error}")
    except OperationalError as error:
        sys.exit(f"Error: The database cannot be used: {' '.join(str(error).split())}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'A file'} cannot be used: {error.strerror or error}.")
    except ClickHouseError as error:
        sys.exit(f"Error: ClickHouse cannot be used: {error}")


def announce(text: str) -> None:
    if settings.LOG_FORMAT == "json":
        logger.info(" ".join(click.unstyle(text).split()))
    else:
        click.echo(text)
