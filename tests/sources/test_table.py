import json
import secrets
import time

import pytest

from attribution import trace_store
from attribution.runs.digest import digest_waiting
from attribution.sources.models import PullState, Rejection
from attribution.sources.pull import puller
from attribution.sources.pull import table as table_module
from ingest.pull.config import TableSource
from ingest.store.client import ClickHouse
from ingest.store.errors import StorageUnavailable
from tests.support.otlp import stored_names
from tests.support.pulled_systems import MAP, create_otel_traces
from tests.support.pulling import Worker, imported_by_name
from tests.support.services import ClickHouseFront, running

HOUR = 3600


@pytest.fixture(scope="module")
def front():
    with running(ClickHouseFront) as started:
        yield started


class Table:
    def __init__(self, front, project, attributes=MAP):
        self.front, self.project, self.name = front, project, f"otel_traces_{project.id}"
        self.clickhouse = ClickHouse(front.url)
        create_otel_traces(self.clickhouse, self.name, attributes)

    def add(self, name, ago=0, **columns):
        ids = {"TraceId": secrets.token_hex(16), "SpanId": secrets.token_hex(8)}
        row = {"Timestamp": f"{time.time() - ago:.3f}", "SpanName": name, "ServiceName": "shop"} | ids | columns
        with self.clickhouse.client() as client:
            client.command(f"INSERT INTO {self.name} FORMAT JSONEachRow", data=json.dumps(row))
        return row

    def worker(self, **fields):
        account = {"url": f"http://127.0.0.1:{self.front.port}", "user": "backtrail", "password": "front"}
        return Worker(
            TableSource(name="lake", project=self.project.slug, table=f"default.{self.name}", **account | fields)
        )


@pytest.fixture
def table(front, project):
    return Table(front, project)


@pytest.mark.parametrize(
    ("attributes", "kind", "status"), [(MAP, "SPAN_KIND_CLIENT", "STATUS_CODE_ERROR"), ("JSON", "Client", "Error")]
)
def test_a_row_becomes_the_span_that_was_exported(front, project, api, attributes, kind, status):
    table = Table(front, project, attributes)
    sent = {"gen_ai.operation.name": "chat", "gen_ai.agent.name": "pricing", "order": "42", "a": "x\n'é", "a.b": "y"}
    details = {"Events.Name": ["retry"], "Events.Timestamp": ["1700000000.5"], "Events.Attributes": [{"x.y": "z"}]}
    details |= {
        "Links.TraceId": ["ab" * 16],
        "Links.SpanId": ["cd" * 8],
        "Links.TraceState": [""],
        "Links.Attributes": [{}],
    }
    sent["bank.account"] = "12345678"
    usage = {"gen_ai.usage.input_tokens": "120"}
    row = table.add(
        "chat", SpanAttributes=sent | usage, Duration=5_000_000, SpanKind=kind, StatusCode=status, **details
    )
    table.worker().turn(0)
    (span,) = api.get(f"/api/v1/traces/{row['TraceId']}").json()["spans"]
    assert (span["attributes"], span["duration_ms"]) == (sent | {"gen_ai.usage.input_tokens": 120}, 5)
    assert (span["events"][0]["attributes"], span["links"][0]["span_id"]) == ({"x.y": "z"}, "cd" * 8)
    stored = trace_store.clickhouse().rows(
        f"SELECT kind, status, resource FROM records WHERE project_id = {project.id}"
    )
    assert list(map(tuple, stored)) == [(3, 2, '{"service.name":"shop"}')]
    assert api.get(f"/api/v1/runs/{row['TraceId']}").json()["input_tokens"] == 120


def test_a_json_column_gives_back_the_maps_that_were_sent(front, project, api):
    table = Table(front, project, "JSON")
    sent = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.agent.name": "pricing",
        "gen_ai.tool.call.arguments": {"bike": {"id": "B-417"}},
        "gen_ai.tool.call.result": {"price": 38.5, "parts": [{"name": "chain"}, {"name": "pin"}]},
        "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": "Hello"}]}],
        "metadata": {"tenant": "acme"},
        "message.id": "m-1",
    }
    row = table.add("price", SpanAttributes=sent)
    table.worker().turn(0)
    (span,) = api.get(f"/api/v1/traces/{row['TraceId']}").json()["spans"]
    assert span["attributes"] == sent


def test_history_is_imported_as_far_back_as_asked_and_only_where_it_matches(table, project):
    for name, hours in {"hours": 2, "days": 50, "too old": 80}.items():
        table.add(name, hours * HOUR)
    table.add("another team's", ServiceName="bank")
    worker = table.worker(backfill_days=3, where="ServiceName LIKE 'sh%'")
    worker.turn(0)
    table.add("live")
    worker.turn()
    assert imported_by_name(project) == {"hours": True, "days": True, "live": False}


def test_late_rows_are_found_and_two_workers_store_nothing_twice(table, project):
    first, second = table.worker(), table.worker()
    early = table.add("early", 5 * HOUR)
    first.turn(0)
    table.add("late", Timestamp=early["Timestamp"])
    table.add("bad", TraceId="")
    for worker in (second, first, second):
        worker.turn()
    assert stored_names(project) == ["early", "late"]
    assert "TraceId is missing" in Rejection.objects.get(records=1).reason


def test_an_outage_longer_than_the_late_window_leaves_no_gap(table, project):
    worker = table.worker(late_hours=1)
    worker.turn(0)
    table.add("meanwhile", -HOUR)
    worker.turn(9 * HOUR)
    assert stored_names(project) == ["meanwhile"]


def test_a_span_that_lasted_longer_than_the_late_window_is_found_when_it_ends(table, project):
    worker = table.worker()
    worker.turn(0)
    table.add("waited for an approval", 72 * HOUR, Duration=72 * HOUR * 10**9)
    worker.turn(601)
    assert stored_names(project) == ["waited for an approval"]


def test_short_turns_and_small_steps_reach_every_row(table, project, monkeypatch):
    monkeypatch.setattr(puller, "TURN_SECONDS", 0)
    monkeypatch.setattr(table_module, "ROWS_A_STEP", 2)
    this_hour = int(time.time() // HOUR)
    for number, hours in enumerate((1, 1, 1, 2, 2, 3)):
        table.add(str(number), Timestamp=str((this_hour - hours) * HOUR))
    worker = table.worker(backfill_days=1)
    worker.turn(0)
    assert PullState.objects.get().waiting == 3
    for _ in range(2):
        worker.turn(0)
    assert stored_names(project) == list("012345")


def test_a_write_that_was_cut_short_is_repeated_and_digested(table, project, api, monkeypatch):
    insert = trace_store.clickhouse().insert

    def fail_last(name, *arguments, **settings):
        if name == "arrivals":
            raise StorageUnavailable("Gone")
        insert(name, *arguments, **settings)

    table.add("chat", SpanAttributes={"gen_ai.operation.name": "invoke_agent"})
    worker = table.worker()
    with monkeypatch.context() as patch:
        patch.setattr(trace_store.clickhouse(), "insert", fail_last)
        worker.turn(0)
    assert PullState.objects.get().error == "Gone"
    worker.turn()
    digest_waiting()
    assert trace_store.clickhouse().value(f"SELECT count() FROM runs FINAL WHERE project_id = {project.id}") == 1
    assert not PullState.objects.get().failing


def test_the_page_shows_a_refused_login_to_its_project_only(table, project, make_project, member, settings, caplog):
    worker = table.worker(password="swordfish")
    settings.PULL_SOURCES = [
        worker.source,
        TableSource(name="theirs", project=make_project("bank").slug, url="http://db.test"),
    ]
    worker.turn(0)
    page = member().get(f"/p/{project.slug}/sources").text
    assert "Authentication failed" in page
    assert "theirs" not in page
    assert "swordfish" not in page + caplog.text


def test_the_late_window_counts_from_the_end_of_a_span(table, project):
    worker = table.worker(late_hours=1)
    worker.turn(0)
    table.add("ended 55 minutes ago", 110 * 60, Duration=55 * 60 * 10**9)
    worker.turn()
    assert stored_names(project) == ["ended 55 minutes ago"]
