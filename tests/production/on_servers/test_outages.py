"""Two of each of Backtrail's processes, on services that this test may kill."""

import itertools
import re
from contextlib import ExitStack
from functools import partial
from threading import Event, Thread

import httpx
import pytest

from tests.support.processes import wait_for
from tests.support.receivers import HttpReceiver
from tests.support.server import Server, background
from tests.support.services import ClickHouseFront, Postgres, Redis, installation, running
from tests.support.spans import records
from tests.support.traffic import QUOTE, priced

SPANS_A_RUN = 5


class Exporter(Thread):
    """Sends each run until it is acknowledged. Every third is sent twice, and breaks a contract."""

    def __init__(self, server):
        super().__init__(daemon=True)
        self.server, self.stopping = server, Event()
        self.acknowledged, self.broken, self.statuses = [], 0, set()

    def run(self):
        for number in itertools.count():
            if self.stopping.wait(0.2):
                return
            broken = number % 3 == 0
            run = records(*priced(-1 if broken else 1, hours_ago=0.03))
            for _ in range(1 + broken):
                wait_for(partial(self._send, run), 300, every=0.2)
            self.acknowledged.append(run.spans[0].trace_id)
            self.broken += broken

    def _send(self, run):
        try:
            self.server.send(run)
        except httpx.HTTPStatusError as error:
            self.statuses.add(error.response.status_code)
            return False
        return True


@pytest.fixture
def stack():
    with ExitStack() as entered:
        yield entered


def test_each_part_is_killed_in_turn_and_nothing_is_lost_or_counted_twice(stack, tmp_path, monkeypatch):
    monkeypatch.delenv("TEST_CLICKHOUSE_CLUSTER", raising=False)
    postgres, redis, clickhouse = (stack.enter_context(running(kind)) for kind in (Postgres, Redis, ClickHouseFront))
    stores = stack.enter_context(installation(postgres.url, redis.url, clickhouse.url))
    server = Server(tmp_path, "--processes", "2", BACKTRAIL_OUTBOUND_ALLOW="127.0.0.1", **stores)
    workers, beats = (
        [background(tmp_path, f"{role}-{number}", server.environment, role) for number in range(2)]
        for role in ("worker", "beat")
    )
    # All at once on empty databases, so that they race to migrate.
    for program in (server, *workers, *beats):
        stack.push(program)
        program.launch()
    for program in (server, *workers, *beats):
        program.wait_until_ready()
    wait_for(lambda: server.output.count("Backtrail is serving") == 2)
    browser = server.set_up_admin()
    server.post("/api/v1/contracts", QUOTE)
    receiver = stack.enter_context(HttpReceiver())
    server.post("/api/v1/channels", {"name": "hook", "url": receiver.url})
    exporters = [Exporter(server) for _ in range(2)]
    for exporter in exporters:
        exporter.start()
        stack.callback(exporter.stopping.set)

    def page():
        return browser.get("/p/default/runs")

    def new_runs_are_listed():
        sent, before = exporters[0].acknowledged, len(exporters[0].acknowledged)
        wait_for(lambda: set(sent[before:]) & set(re.findall(r"\w{32}", server.api.get("/api/v1/runs").text)), 120)

    def outage(programs, notice, status):
        for program in programs:
            program.kill()
        assert wait_for(lambda: notice in (shown := page()).text and shown, every=0.5).status_code == status
        for program in programs:
            program.start()
        wait_for(lambda: (shown := page()).is_success and "catches up" not in shown.text, every=0.5)
        new_runs_are_listed()

    wait_for(lambda: server.get("/api/v1/deliveries", status="delivered")["results"], 120)
    for program in (workers[0], beats[0]):
        program.kill()
    new_runs_are_listed()
    outage(workers, "No analysis worker is running", 200)
    outage([redis], "Redis cannot be reached", 200)
    outage([postgres], "PostgreSQL is unavailable", 503)
    outage([clickhouse], "ClickHouse is unavailable", 503)

    for exporter in exporters:
        exporter.stopping.set()
        exporter.join(60)
    server.settle()
    runs = sum(len(exporter.acknowledged) for exporter in exporters)
    assert set().union(*(exporter.statuses for exporter in exporters)) == {503}
    assert server.get("/api/v1/status")["spans"] == runs * SPANS_A_RUN
    health = server.get("/api/v1/contracts/quote/health")
    assert (health["turns"], health["violated_turns"]) == (runs, sum(exporter.broken for exporter in exporters))
    (incident,) = server.get("/api/v1/incidents")["results"]
    told = [(each["id"], each["event"]) for message in receiver.documents for each in message["incidents"]]
    assert told.count((incident["id"], "opened")) == 1
    assert [program.process.poll() for program in (server, *workers, beats[1])] == [None] * 4
