"""Gives a pull source its turn, and keeps the record of how that went."""

import logging
import time
from datetime import datetime, timedelta
from importlib import import_module
from typing import Protocol

from django.db import DatabaseError, InterfaceError
from django.utils.text import Truncator

from attribution.projects.models import Project
from attribution.sources import intake, ledger, masking
from attribution.sources.models import PullState, Source
from attribution.sources.pull.table import TableReader
from ingest.pull.config import KafkaSource, TableSource
from ingest.store.errors import Overloaded, StorageUnavailable

TURN_SECONDS = 10
RETRY_SECONDS, NO_PROJECT_SECONDS = 5, 60
CHECKED_PRECISION = timedelta(seconds=15)

logger = logging.getLogger(__name__)


class Reader(Protocol):
    def read(self, project: Project, now: float, deadline: float) -> bool: ...


class Puller:
    """One source, in one process. Its connection lasts from turn to turn."""

    def __init__(self, source: KafkaSource | TableSource) -> None:
        self.source = source
        self.reader: Reader | None = None
        self._retry_at = 0.0

    def take_turn(self, now: datetime) -> None:
        # A longer wait than any that is set means that the clock went back.
        if 0 < self._retry_at - now.timestamp() <= NO_PROJECT_SECONDS:
            return
        source = self.source
        if not (project := Project.objects.filter(slug=source.project).first()):
            logger.warning("The source %s is not read: no project has the slug %r", source.name, source.project)
            self._retry_at = now.timestamp() + NO_PROJECT_SECONDS
            return
        state, _ = PullState.objects.get_or_create(project=project, name=source.name, defaults={"started_at": now})
        saved = PullState.objects.filter(pk=state.pk)
        try:
            self.reader = self.reader or _reader(source)
            had_turn = self.reader.read(project, now.timestamp(), time.monotonic() + TURN_SECONDS)
        except (DatabaseError, InterfaceError):
            raise
        except Exception as error:  # noqa: BLE001 - a traceback or an unfiltered message could hold a password
            reason = masking.masker(project.id).text(source.without_secrets(str(error) or type(error).__name__))
            if not state.failing or reason != state.error:
                logger.warning("The source %s will be tried again: %s", source.name, reason)
            saved.update(
                failing=True, error=Truncator(reason).chars(ledger.MAX_REASON_CHARS), error_at=now, checked_at=now
            )
            if not isinstance(error, Overloaded | StorageUnavailable):  # Intake has noted those.
                intake.turn_away(intake.Sender(project, Source(source.kind), source.name), reason, temporary=True)
            self._retry_at = now.timestamp() + RETRY_SECONDS
        else:
            if had_turn and (state.failing or not state.checked_at or abs(now - state.checked_at) > CHECKED_PRECISION):
                saved.update(failing=False, checked_at=now)


def _reader(source: KafkaSource | TableSource) -> Reader:
    if isinstance(source, TableSource):
        return TableReader(source)
    # Loaded only where it is used: the Kafka library takes memory.
    reader: Reader = import_module("attribution.sources.pull.kafka").KafkaReader(source)
    return reader
