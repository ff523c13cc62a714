import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import pytest
from msgspec.structs import replace

from ingest.records import Link
from ingest.store import arrivals
from ingest.store.client import ClickHouse
from ingest.store.errors import Overloaded, StorageUnavailable
from ingest.store.rows import INDEX_COLUMNS, WRITTEN_COLUMNS, to_batch
from ingest.store.traces import locate_traces, read_trace, read_traces
from ingest.store.writer import WITH_STATISTICS, Writer
from tests.support.processes import free_port, wait_for
from tests.support.spans import event, records, span, span_event


def read_back(clickhouse, project, trace_id):
    return read_trace(clickhouse, project.id, trace_id)


class Gated:
    """The real engine, behind a gate that holds every insert."""

    def __init__(self, clickhouse):
        self.clickhouse, self.gate, self.inserts = clickhouse, threading.Event(), []

    def insert(self, table, columns, rows, **settings):
        self.inserts.append(table)
        self.gate.wait()
        self.clickhouse.insert(table, columns, rows, **settings)


def test_records_come_back_as_they_went_in(clickhouse, project):
    sent = span(
        "step",
        attributes={"big": 2**62 + 1, "whole": 1.0, "no": False, "nested": {"k": [1, "二", None]}, "quote": "'\\"},
        error="broke",
        events=[span_event("exception", {"type": "E"})],
        links=[Link("ab" * 16, "cd" * 8, {"n": 1})],
        resource={"service.name": "shop"},
        scope="sdk",
        kind=3,
        warnings=["cut"],
    )
    log = event("note", sent, {"a": 1}, body={"text": "hi"})
    Writer(clickhouse).write(project.id, records(sent, log))
    found = read_back(clickhouse, project, sent.trace_id)
    assert found == records(sent, log)
    assert isinstance(found.spans[0].attributes["whole"], float)


@pytest.mark.parametrize("start_ns", [0, 1, 2**63 - 1])
def test_a_span_from_a_broken_clock_is_kept(clickhouse, project, start_ns):
    sent = replace(span("step"), start_ns=start_ns, end_ns=0)
    Writer(clickhouse).write(project.id, records(sent))
    assert read_back(clickhouse, project, sent.trace_id).spans == [sent]


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_copies_the_fuller_is_kept_whichever_came_first(clickhouse, project, order):
    full = span("step", attributes={"output.value": "done"})
    for copy in [replace(full, attributes={}), full][::order]:
        Writer(clickhouse).write(project.id, records(copy))
    assert read_back(clickhouse, project, full.trace_id).spans == [full]


def test_projects_do_not_see_each_others_traces(clickhouse, project, make_project):
    sent = span("step")
    Writer(clickhouse).write(project.id, records(sent))
    assert not read_back(clickhouse, make_project("other"), sent.trace_id)


def test_requests_that_wait_share_one_insert(clickhouse, project):
    gated = Gated(clickhouse)
    writer = Writer(gated)
    with ThreadPoolExecutor(9) as pool:
        writes = [pool.submit(writer.write, project.id, records(span("first")))]
        wait_for(lambda: gated.inserts)
        writes += [pool.submit(writer.write, project.id, records(span("later"))) for _ in range(8)]
        wait_for(lambda: len(writer._waiting.records) == 8)
        assert not any(write.done() for write in writes)
        gated.gate.set()
    assert gated.inserts.count("records") == 2
    assert arrivals.count_waiting(clickhouse, project.id) == 9


def test_an_insert_waits_for_as_many_senders_as_were_busy_and_no_longer(clickhouse, project, monkeypatch):
    gated, clock = Gated(clickhouse), SimpleNamespace(monotonic=lambda: 0, time_ns=time.time_ns)
    monkeypatch.setattr("ingest.store.writer.time", clock)
    writer = Writer(gated)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(writer.write, project.id, records(span("first")))
        wait_for(lambda: gated.inserts)
        second = pool.submit(writer.write, project.id, records(span("second")))
        wait_for(lambda: writer._waiting.size)
        clock.monotonic = lambda: 30
        gated.gate.set()
        first.result()
        writer.write(project.id, records(span("back again")))
        second.result()
    assert gated.inserts.count("records") == 2
    writer.write(project.id, records(span("alone")))
    assert arrivals.count_waiting(clickhouse, project.id) == 4


def test_a_full_queue_refuses_at_once(clickhouse, project):
    gated = Gated(clickhouse)
    writer = Writer(gated, max_waiting_bytes=1)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(writer.write, project.id, records(span("inserting")))
        wait_for(lambda: gated.inserts)
        pool.submit(writer.write, project.id, records(span("waiting")))
        wait_for(lambda: writer._waiting.size)
        with pytest.raises(Overloaded):
            writer.write(project.id, records(span("refused")))
        gated.gate.set()


def test_a_full_disk_is_a_passing_fault(clickhouse, project):
    writer, sent = Writer(clickhouse), records(span("step"))
    clickhouse.command(f"ALTER TABLE records MODIFY SETTING min_free_disk_bytes_to_perform_insert = {2**60}")
    try:
        with pytest.raises(StorageUnavailable):
            writer.write(project.id, sent)
    finally:
        clickhouse.command("ALTER TABLE records RESET SETTING min_free_disk_bytes_to_perform_insert")
    writer.write(project.id, sent)
    assert read_back(clickhouse, project, sent.spans[0].trace_id) == sent


def test_a_server_that_is_down_is_a_passing_fault():
    with pytest.raises(StorageUnavailable):
        Writer(ClickHouse(f"http://127.0.0.1:{free_port()}")).write(1, records(span("step")))


def test_a_trace_too_large_to_hold_is_read_without_any_content(clickhouse, project, monkeypatch):
    monkeypatch.setattr("ingest.store.traces.MAX_BYTES_A_TRACE", 2500)
    said = {"gen_ai.agent.name": "pricing", "output.value": "x" * 1000}
    root = span("root", attributes=said)
    small = [root, span("step", root, at=1, attributes=said)]
    for _ in range(3):
        Writer(clickhouse).write(project.id, records(*small))
    assert [found.attributes for found in read_back(clickhouse, project, root.trace_id).spans] == [said] * 2

    Writer(clickhouse).write(project.id, records(*(span("more", root, at=at, attributes=said) for at in (2, 3))))
    found = read_back(clickhouse, project, root.trace_id).spans
    assert [one.attributes for one in found] == [{"gen_ai.agent.name": "pricing"}] * 4
    assert [one.name for one in found if one.warnings] == ["root"]


@pytest.mark.parametrize(("rest_factor", "second_is_indexed"), [(0, True), (10**6, False)])
def test_only_a_busy_writer_leaves_the_words_to_the_merge(
    clickhouse, project, monkeypatch, rest_factor, second_is_indexed
):
    monkeypatch.setattr("ingest.store.writer.REST_FACTOR", rest_factor)
    indexed, insert = [], clickhouse.insert

    def note(table, *arguments, **settings):
        indexed.extend([settings.get("materialize_skip_indexes_on_insert") != 0] if table == "records" else [])
        insert(table, *arguments, **settings)

    monkeypatch.setattr(clickhouse, "insert", note)
    writer = Writer(clickhouse)
    for name in ("first", "second"):
        writer.write(project.id, records(span(name)))
    assert indexed == [True, second_is_indexed]


def test_the_first_insert_of_a_burst_leaves_the_words_to_the_merge(clickhouse, project):
    gated = mock.Mock(wraps=(held := Gated(clickhouse)))
    writer = Writer(gated)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(writer.write, project.id, records(span("first")))
        wait_for(lambda: held.inserts)
        pool.submit(writer.write, project.id, records(span("second")))
        wait_for(lambda: writer._waiting.size)
        held.gate.set()
    assert gated.insert.call_args_list[held.inserts.index("records")].kwargs["materialize_skip_indexes_on_insert"] == 0


def write_as_received_at(clickhouse, project, sent, received_ns, index_columns=INDEX_COLUMNS):
    batch = to_batch(project.id, records(*sent), received_ns, imported=False)
    clickhouse.insert("trace_index", index_columns, [entry[: len(index_columns)] for entry in batch.index])
    clickhouse.insert("records", WRITTEN_COLUMNS, batch.records, **WITH_STATISTICS)


@pytest.mark.parametrize("seed", range(3))
def test_any_choice_of_traces_is_read_whole_whenever_their_spans_arrived(clickhouse, project, monkeypatch, seed):
    monkeypatch.setattr("ingest.store.traces.READ_BYTES", (1, 1000, 2**20)[seed])
    chance, roots = random.Random(seed), [span("root") for _ in range(20)]
    sent = [*roots, *(span("step", root) for root in chance.choices(roots, k=20))]
    chance.shuffle(sent)
    for start in range(0, len(sent), 2):
        write_as_received_at(clickhouse, project, sent[start : start + 2], time.time_ns() - chance.randrange(10**13))
    for count in (1, 3, 9, 20):
        chosen = [root.trace_id for root in chance.sample(roots, count)]
        read = read_traces(clickhouse, project.id, locate_traces(clickhouse, project.id, chosen))
        found = {one.span_id for _, trace in read for one in trace.records.spans}
        assert found == {one.span_id for one in sent if one.trace_id in chosen}


def test_a_trace_that_an_earlier_release_indexed_stays_whole_when_more_of_it_arrives(clickhouse, project):
    root = span("root")
    write_as_received_at(clickhouse, project, [root], time.time_ns() - 10**12, INDEX_COLUMNS[:-3])
    Writer(clickhouse).write(project.id, records(span("late", root)))
    assert {one.name for one in read_back(clickhouse, project, root.trace_id).spans} == {"root", "late"}
