"""Stores the messages of Kafka topics, and notes how many wait."""

import time
from collections import defaultdict
from functools import partial

from confluent_kafka import Message
from django.db import transaction

from attribution.projects.models import Project
from attribution.sources import intake, ledger
from attribution.sources.models import PullState, Source
from ingest.decoded import Decoded
from ingest.pull.config import KafkaSource
from ingest.pull.kafka import BATCH_BYTES, KafkaTopics
from ingest.records import Records


class KafkaReader:
    def __init__(self, source: KafkaSource) -> None:
        self.source, self.topics = source, KafkaTopics(source)

    def read(self, project: Project, now: float, deadline: float) -> bool:
        """Reads until no message waits, or until `deadline` on the monotonic clock."""
        state = PullState.objects.get(project=project, name=self.source.name)
        try:
            while time.monotonic() < deadline and self.topics.read_batch(partial(self._store, project, state)):
                pass
        finally:
            self._note_lag(state)
        self.topics.probe_if_due(now)
        return True

    def _store(self, project: Project, state: PullState, messages: list[Message]) -> None:
        by_age: dict[bool, Records] = defaultdict(Records)
        notes, started_ms, held = [], state.started_at.timestamp() * 1000, 0
        for message in messages:
            if held >= BATCH_BYTES:
                self._accept(project, by_age)
                held = 0
            decoded = self.topics.decode(message)
            held += decoded.unpacked_bytes
            by_age[0 < message.timestamp()[1] < started_ms].extend(decoded.records)
            if decoded.reasons:
                place = (
                    f"{self.source.name}, {message.topic()} partition {message.partition()} offset {message.offset()}"
                )
                notes.append(ledger.Note(place, decoded.message, decoded.rejected))
        self._accept(project, by_age)
        intake.tally(intake.Sender(project, Source.KAFKA), Records(), notes)

    def _accept(self, project: Project, by_age: dict[bool, Records]) -> None:
        while by_age:
            history, records = by_age.popitem()
            intake.accept(intake.Sender(project, Source.KAFKA, self.source.name, history), Decoded(records))

    def _note_lag(self, state: PullState) -> None:
        """Merges into the stored lags, since each worker knows only its own partitions."""
        lags = self.topics.lags()
        # Until the group has given out its partitions, no lag is no sign of an empty topic.
        if state.position | lags != state.position or (state.waiting is None and self.topics.consumer.assignment()):
            with transaction.atomic():
                state = PullState.objects.select_for_update().get(pk=state.pk)
                merged = (state.position | lags).items()
                state.position = {name: lag for name, lag in merged if name.partition(":")[0] in self.source.topics}
                state.waiting = sum(state.position.values())
                state.save(update_fields=["position", "waiting"])
