"""Reads Kafka topics. Each worker process is one member of the consumer group, so workers share the partitions."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from ingest.compression import inflate
from ingest.decoded import Decoded, UndecodableError
from ingest.files.documents import decode_json
from ingest.otlp import JSON, PROTOBUF, decode_logs, decode_traces
from ingest.pull.config import KafkaSource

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


class KafkaTopics:
    def __init__(self, source: KafkaSource) -> None:
        self.source = source
        self._next_offsets: dict[Partition, int] = {}
        self._probe_at = 0.0
        self._connection_error = ""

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

    def read_batch(self, store: Callable[[list[Message]], None]) -> bool:
        """Returns False if no message was waiting. Offsets advance only if `store` succeeds."""
        messages, error = self._poll()
        firsts = {_partition(message): message.offset() or 0 for message in reversed(messages)}
        self._next_offsets |= firsts
        try:
            store(messages)
        except BaseException:
            self._rewind(firsts)
            raise
        ends = {_partition(message): (message.offset() or 0) + 1 for message in messages}
        self._next_offsets |= ends
        for (topic, number), offset in ends.items():
            # Fails if the partition just moved to another worker, which then rereads it. Storing twice is harmless.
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

    def decode(self, message: Message) -> Decoded:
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
            # A new consumer restarts from the committed offsets.
            self.close()

    def lags(self) -> dict[str, int]:
        """How many messages wait in each of this worker's partitions, going by the brokers' last replies."""
        lags = {}
        for (topic, number), offset in self._next_offsets.items():
            _, end = self.consumer.get_watermark_offsets(TopicPartition(topic, number), cached=True)
            lags[f"{topic}:{number}"] = max(end - offset, 0)
        return lags

    def probe_if_due(self, now: float) -> None:
        if now >= self._probe_at:
            self._probe()
            self._probe_at = now + PROBE_SECONDS

    def _probe(self) -> None:
        """The client retries for ever in silence, so without a probe a dead cluster looks like a quiet one."""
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
