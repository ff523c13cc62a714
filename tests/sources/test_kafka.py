import gzip
import socket

import pytest
from confluent_kafka import TopicPartition

from attribution import trace_store
from attribution.projects.models import Role
from attribution.runs.queries.status import count_spans
from attribution.sources.models import PullState, Rejection
from ingest.pull import kafka
from ingest.pull.config import KafkaSource
from ingest.store.errors import StorageUnavailable
from tests.support.otlp import as_json, as_protobuf, logs_document, report, sent_span, stored_names, traces_document
from tests.support.processes import wait_for
from tests.support.pulled_systems import mock_kafka
from tests.support.pulling import Worker, imported_by_name

QUICK = {
    "session.timeout.ms": "3000",
    "heartbeat.interval.ms": "200",
    "auto.commit.interval.ms": "50",
    "fetch.wait.max.ms": "20",
}


@pytest.fixture
def cluster():
    with mock_kafka() as running:
        yield running


@pytest.fixture
def produce(cluster):
    def send(topic, value, partition=0, **options):
        cluster[0].produce(topic, value, partition=partition, **options)
        assert not cluster[0].flush(30)

    return send


@pytest.fixture
def make_worker(cluster, project, settings):
    workers = []

    def make(**fields):
        defaults = {"brokers": [cluster[1]], "traces": ["spans"], "options": QUICK}
        settings.PULL_SOURCES = [KafkaSource(name="bus", project=project.slug, **defaults | fields)]
        workers.append(Worker(settings.PULL_SOURCES[0]))
        return workers[-1]

    yield make
    for worker in workers:
        worker.reader.topics.close()


def span_named(name):
    return as_protobuf(traces_document(sent_span(name=name)))


def read_until(condition, *workers):
    wait_for(lambda: [worker.turn(0) for worker in workers] and condition())


def committed(worker):
    return worker.reader.topics.consumer.committed([TopicPartition("spans", 0)], 30)[0].offset


def test_the_newer_group_protocol_reads_too(make_worker, produce, project):
    produce("spans", span_named("sent"))
    read_until(lambda: count_spans(project.id) == 1, make_worker(options={"group.protocol": "consumer"}))


def test_compressed_messages_are_stored_before_they_add_up(make_worker, produce, project, monkeypatch):
    for _ in range(4):
        produce("spans", gzip.compress(as_protobuf(traces_document(sent_span({"text": "x" * kafka.BATCH_BYTES})))))
    sizes = []
    monkeypatch.setattr(trace_store.writer(), "write", lambda _, records, __: sizes.append(len(records)))
    read_until(lambda: sum(sizes) == 4, make_worker())
    assert sizes == [1, 1, 1, 1]


def test_each_topic_and_encoding_is_read_past_bad_messages(make_worker, produce, project):
    produce("spans", span_named("old"), timestamp=1_000)
    produce("logs", as_protobuf(logs_document({"traceId": "ab" * 16, "eventName": "note"})))
    produce("violations", as_json([report(), report(worker_id="")]))
    worker = make_worker(logs=["logs"], violations=["violations"])
    worker.turn(0)
    for value in (
        b"\xff",
        b"\xfe",
        None,
        b'{"operationName": "jaeger"}',
        as_json(traces_document(sent_span(name="new"))),
    ):
        produce("spans", value)
    read_until(lambda: len(stored_names(project)) == 4, worker)
    assert imported_by_name(project) == {"old": True, "note": True, "contract.violation": True, "new": False}
    assert dict(Rejection.objects.values_list("place", "records")) == {
        "bus, spans partition 0 offset 2": 2,
        "bus, spans partition 0 offset 4": 1,
        "bus, violations partition 0 offset 0": 1,
    }


def test_an_offset_is_committed_only_after_the_insert(make_worker, produce, project, monkeypatch):
    def fail(*_):
        raise StorageUnavailable("The disk is full")

    produce("spans", span_named("first"))
    worker = make_worker()
    read_until(lambda: committed(worker) == 1, worker)
    with monkeypatch.context() as patch:
        patch.setattr(trace_store.writer(), "write", fail)
        produce("spans", span_named("second"))
        read_until(lambda: PullState.objects.get().failing, worker)
        assert PullState.objects.values_list("waiting", "error").get() == (1, "The disk is full")
        assert committed(worker) == 1
    worker.turn()
    read_until(lambda: committed(worker) == 2, worker)
    assert stored_names(project) == ["first", "second"]
    assert PullState.objects.values_list("waiting", "failing").get() == (0, False)


def test_two_workers_share_the_partitions_and_each_span_counts_once(make_worker, produce, project):
    for partition in range(4):
        produce("spans", span_named(str(partition)), partition)
    workers = make_worker(), make_worker()
    read_until(lambda: [len(worker.reader.topics.consumer.assignment()) for worker in workers] == [2, 2], *workers)
    # A partition that changes hands may be read twice, which leaves a copy until the next merge.
    read_until(lambda: set(stored_names(project)) == {"0", "1", "2", "3"}, *workers)
    assert count_spans(project.id) == 4


def test_a_message_that_is_delivered_again_counts_once(make_worker, produce, project):
    produce("spans", span_named("only"))
    worker = make_worker()
    read_until(lambda: committed(worker) == 1, worker)
    worker.reader.topics.consumer.seek(TopicPartition("spans", 0, 0))
    produce("spans", span_named("next"))
    read_until(lambda: committed(worker) == 2, worker)
    assert count_spans(project.id) == 2


def test_a_cluster_that_does_not_answer_shows_on_the_page(make_worker, member, project, monkeypatch):
    monkeypatch.setattr(kafka, "PROBE_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        worker = make_worker(brokers=[f"127.0.0.1:{closed.getsockname()[1]}"])
        wait_for(lambda: worker.turn(6) or "refused" in PullState.objects.get().error)
        worker.reader.topics.close()
    assert "Failing" in member(Role.VIEWER).get(f"/p/{project.slug}/sources").text


def test_a_password_is_neither_shown_nor_logged(make_worker, member, project, caplog):
    make_worker(options={"sasl.password": "swordfish", "security.protocol": "swordfish"}).turn()
    page = member().get(f"/p/{project.slug}/sources").text
    assert all("security.protocol" in text and "swordfish" not in text for text in (page, caplog.text))


def test_the_backlog_is_unknown_until_the_worker_has_partitions(make_worker, produce, member, project):
    produce("spans", span_named("waits"))
    worker = make_worker()
    worker.turn(0)
    assert not worker.reader.topics.consumer.assignment()
    assert PullState.objects.get().waiting is None
    assert "Up to date" not in member().get(f"/p/{project.slug}/sources").text


def test_an_empty_topic_has_no_backlog(make_worker, produce):
    produce("spans", span_named("before"))
    worker = make_worker(options={"group.protocol": "consumer", "auto.offset.reset": "latest"})
    read_until(lambda: PullState.objects.get().waiting == 0, worker)
