from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from attribution.analysis.chain import checked
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.maintenance import erasing
from attribution.runs import sharing
from attribution.runs.loading import load_analysis
from attribution.runs.models import ModelPrice
from attribution.trace_store import writer
from ingest.store.errors import Overloaded
from ingest.store.rows import INDEX_COLUMNS, WRITTEN_COLUMNS, to_batch
from ingest.store.traces import read_trace
from tests.support.spans import agent, link, llm, records

CHAT = {"gen_ai.conversation.id": "chat"}


@pytest.fixture
def root(project):
    root = agent("support", task="Refund me", output="Done", attributes=CHAT, at=600_000)
    writer().write(project.id, records(root))
    return root


def test_a_run_is_not_analysed_again_while_nothing_of_it_changes(project, root):
    first = load_analysis(project, root.trace_id)
    writer().write(project.id, records(agent("unrelated")))
    assert load_analysis(project, root.trace_id) is first


def test_a_second_view_of_a_page_looks_up_no_value_again(project, root, member, monkeypatch):
    client, address = member(), f"/p/{project.slug}/runs/{root.trace_id}"
    client.get(address)
    monkeypatch.setattr(checked, "Ledger", None)
    assert root.span_id in client.get(address).text


@pytest.mark.parametrize(
    "news",
    [
        llm,
        lambda root: agent("next", links=[link(root)]),
        lambda root: agent("support", task="Hello", output="Hi", attributes=CHAT),
    ],
    ids=["a span", "a linked trace", "an earlier run of the conversation"],
)
def test_what_arrives_is_seen_at_once(project, root, news):
    first = load_analysis(project, root.trace_id)
    writer().write(project.id, records(news(root)))
    assert load_analysis(project, root.trace_id) is not first


def test_records_that_follow_their_index_entry_are_seen(clickhouse, project, root):
    batch = to_batch(project.id, records(llm(root)), 1, False)
    clickhouse.insert("trace_index", INDEX_COLUMNS, batch.index)
    assert len(load_analysis(project, root.trace_id).run.spans) == 1
    clickhouse.insert("records", WRITTEN_COLUMNS, batch.records)
    assert len(load_analysis(project, root.trace_id).run.spans) == 2


def test_a_changed_rule_is_applied_at_once(project, root):
    first = load_analysis(project, root.trace_id)
    ModelPrice.objects.create(project=project, model="m", input_price=1, output_price=2)
    assert load_analysis(project, root.trace_id) is not first


def test_an_erased_run_is_gone_from_its_span_addresses_at_once(project, root, member):
    viewer, address = member(), f"/p/shop/runs/{root.trace_id}/spans/{root.span_id}"
    assert viewer.get(address).status_code == 200
    next(erasing.raw_steps(project.id, [root.trace_id])).take()
    assert viewer.get(address).status_code == 404


def test_readers_at_once_share_one_analysis(clickhouse, project, root):
    rules, loads = Rules(), []

    def load():
        loads.append(1)
        return analyse(read_trace(clickhouse, project.id, root.trace_id), rules)

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda _: sharing.shared_analysis(project.id, root.trace_id, rules, load), range(8)))
    assert (len(loads), len(set(map(id, found)))) == (1, 1)


def test_a_large_run_waits_for_room_and_a_small_one_does_not(clickhouse, project, root, monkeypatch):
    for name in ("IN_FLIGHT_BYTES", "SMALL_BYTES", "WAIT_SECONDS"):
        monkeypatch.setattr(sharing, name, 0)
    has_read, released = Event(), Event()

    def hold():
        read_trace(clickhouse, project.id, root.trace_id)
        has_read.set()
        released.wait(60)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(sharing.shared_analysis, project.id, "another", Rules(), hold)
        assert has_read.wait(60)
        try:
            with pytest.raises(Overloaded):
                load_analysis(project, root.trace_id)
            monkeypatch.setattr(sharing, "SMALL_BYTES", 2**20)
            assert load_analysis(project, root.trace_id)
        finally:
            released.set()
