"""Reads Kafka topics. Each worker process is one member of the consumer group, so workers share the partitions."""

import logging
import time
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from django.db import transaction

from attribution.projects.models import Project
from attribution.sources import intake, ledger
from attribution.sources.models import PullState, Source
from attribution.sources.pull.config import KafkaSource
from ingest.compression import inflate
from ingest.decoded import Decoded, UndecodableError
from ingest.files.documents import decode_json
from ingest.otlp import JSON, PROTOBUF, decode_logs, decode_traces
from ingest.records import Records

BATCH_BYTES, BATCH_MESSAGES = 4 * 2**20, 5_000
PROBE_SECONDS, PROBE_TIMEOUT_SECONDS = 30, 5

DEFAULT_OPTIONS = {
    "client.id": "backtrail",
    "auto.offset.reset": "earliest",
    "auto.commit.interval.ms": 1_000,
    "queued.max.messages.kbytes": 16_384,
    "fetch.queue.backoff.ms": 50,
    # Faults reach the log and the Sources page through the error callback.
    "log_level": 0,
}
# How long a worker that was killed keeps its partitions. With the newer group protocol, only the broker may set it.
CLASSIC_OPTIONS = {"group.protocol": "classic", "session.timeout.ms": 15_000}
# The client commits, in the background, only the offsets that it was handed after an insert.
FIXED_OPTIONS = {"enable.auto.commit": True, "enable.auto.offset.store": False, "enable.partition.eof": False}

logger = logging.getLogger(__name__)

Partition = tuple[str, int]


class KafkaReader:
    def __init__(self, source: KafkaSource) -> None:
        self.source = source
        self._next_offsets: dict[Partition, int] = {}
        self._probe_at = 0.0
        self._connection_error = ""

    def read(self, project: Project, now: float, deadline: float) -> bool:
        """Reads until no message waits, or until `deadline` on the monotonic clock."""
        state = PullState.objects.get(project=project, name=self.source.name)
        try:
            while time.monotonic() < deadline and self._read_batch(project, state):
                pass
        finally:
            self._note_lag(state)
        if now >= self._probe_at:
            self._probe()
            self._probe_at = now + PROBE_SECONDS
        return True

    @cached_property
    def consumer(self) -> Consumer:
        source = self.source
        own = {"bootstrap.servers": ",".join(source.brokers), "group.id": source.group or f"backtrail-{source.name}"}
        is_classic = str(source.options.get("group.protocol", "classic")).lower() == "classic"
        defaults = DEFAULT_OPTIONS | (CLASSIC_OPTIONS if is_classic else {})
        consumer = Consumer({**defaults, **source.options, **own, **FIXED_OPTIONS, "error_cb": self._note_error})
        consumer.subscribe(source.topics, on_revoke=self._forget)
        return consumer

    def close(self) -> None:
        if consumer := vars(self).pop("consumer", None):
            consumer.close()
        self._next_offsets.clear()

    def _read_batch(self, project: Project, state: PullState) -> bool:
        messages, error = self._poll()
        firsts = {_partition(message): message.offset() or 0 for message in reversed(messages)}
        self._next_offsets |= firsts
        try:
            self._store(project, state, messages)
        except BaseException:
            self._rewind(firsts)
            raise
        ends = {_partition(message): (message.offset() or 0) + 1 for message in messages}
        self._next_offsets |= ends
        for (topic, number), offset in ends.items():
            # A partition that has just gone to another worker is read again there, which stores nothing twice.
            with suppress(KafkaException):
                self.consumer.store_offsets(offsets=[TopicPartition(topic, number, offset)])
        if error:
            self._probe_at = 0
            if error.fatal():
                self.close()
            raise ConnectionError(error.str())
        return bool(messages)

    def _poll(self) -> tuple[list[Message], KafkaError | None]:
        messages: list[Message] = []
        size = 0
        while size < BATCH_BYTES and len(messages) < BATCH_MESSAGES and (message := self.consumer.poll(0)) is not None:
            if error := message.error():
                return messages, error
            messages.append(message)
            size += len(message)
        return messages, None

    def _store(self, project: Project, state: PullState, messages: list[Message]) -> None:
        by_age: dict[bool, Records] = defaultdict(Records)
        notes, started_ms, held = [], state.started_at.timestamp() * 1000, 0
        for message in messages:
            if held >= BATCH_BYTES:
                self._accept(project, by_age)
                held = 0
            decoded = self._decode(message)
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

    def _decode(self, message: Message) -> Decoded:
        """A message that cannot be read must not hold up its partition."""
        try:
            if not (data := inflate(message.value() or b"")):
                return Decoded()
            decoded = decode_json(data) if message.topic() in self.source.violations else self._otlp(message, data)
            decoded.unpacked_bytes = max(decoded.unpacked_bytes, len(data))
            return decoded
        except UndecodableError as error:
            return Decoded(rejected=1, reasons=[str(error)])
        except Exception:
            logger.exception("A message of %s could not be read", message.topic())
            return Decoded(rejected=1, reasons=["Reading it failed; the server's log says why"])

    def _otlp(self, message: Message, data: bytes) -> Decoded:
        decode = decode_traces if message.topic() in self.source.traces else decode_logs
        # Protobuf begins with a line feed, and its next byte could be a brace.
        decoded = decode(data, JSON if data.lstrip(b"\xef\xbb\xbf \t\r").startswith((b"{", b"[")) else PROTOBUF)
        if not decoded.records and not decoded.rejected:
            decoded.reject("The message holds no records of this topic's kind, as otlp_proto or otlp_json")
        return decoded

    def _rewind(self, offsets: dict[Partition, int]) -> None:
        try:
            for (topic, number), offset in offsets.items():
                self.consumer.seek(TopicPartition(topic, number, offset))
        except KafkaException:
            # A new member starts at the committed offsets.
            self.close()

    def _note_lag(self, state: PullState) -> None:
        """Each worker knows its own partitions, from what the brokers sent with their messages."""
        lags = {}
        for (topic, number), offset in self._next_offsets.items():
            _, end = self.consumer.get_watermark_offsets(TopicPartition(topic, number), cached=True)
            lags[f"{topic}:{number}"] = max(end - offset, 0)
        if state.waiting is None or state.position | lags != state.position:
            with transaction.atomic():
                state = PullState.objects.select_for_update().get(pk=state.pk)
                merged = (state.position | lags).items()
                state.position = {name: lag for name, lag in merged if name.partition(":")[0] in self.source.topics}
                state.waiting = sum(state.position.values())
                state.save(update_fields=["position", "waiting"])

    def _probe(self) -> None:
        """The client retries by itself for ever, so to its reader a dead cluster looks like a quiet one."""
        for topic in self.source.topics:
            try:
                error = self.consumer.list_topics(topic, PROBE_TIMEOUT_SECONDS).topics[topic].error
            except KafkaException as failure:
                raise ConnectionError(self._connection_error or failure.args[0].str()) from None
            if error:
                raise ConnectionError(f"Topic {topic}: {error.str()}")
        self._connection_error = ""

    def _note_error(self, error: KafkaError) -> None:
        # "All brokers are down" follows the error that says why.
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._connection_error, self._probe_at = error.str(), 0

    def _forget(self, _: Consumer, revoked: list[TopicPartition]) -> None:
        for partition in revoked:
            self._next_offsets.pop((partition.topic, partition.partition), None)


def _partition(message: Message) -> Partition:
    return message.topic() or "", message.partition() or 0
