"""Backup, deletion and restore of an installation on PostgreSQL, with its worker and scheduler running."""

import subprocess

import psycopg
import pytest
from psycopg import sql

from ingest.store.client import ClickHouse
from tests.support.faults import outcome, report, turn
from tests.support.processes import wait_for
from tests.support.server import PROGRAM, Server
from tests.support.spans import records

MARKER = "zebrafinch"
AWKWARD_TEXT = "tab\t back\\slash \\N 退款"


def command(server, *arguments):
    line = [PROGRAM, *arguments, "--data-dir", server.data_dir]
    done = subprocess.run(line, env=server.environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def holders(server, text):
    """The tables of both stores that hold a text, also in rows that are only marked as deleted."""
    clickhouse = ClickHouse(server.environment["BACKTRAIL_CLICKHOUSE_URL"])
    search = "SELECT 1 FROM {} WHERE position(toString(tuple(*)), {{text:String}}) SETTINGS apply_deleted_mask = 0"
    found = {name for (name,) in clickhouse.rows("SHOW TABLES") if clickhouse.rows(search.format(name), {"text": text})}
    with psycopg.connect(server.environment["BACKTRAIL_DATABASE_URL"]) as postgres:
        tables = postgres.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        within = sql.SQL("SELECT 1 FROM {} AS one WHERE strpos(one::text, %s) > 0")
        return found | {n for (n,) in tables if postgres.execute(within.format(sql.Identifier(n)), [text]).fetchone()}


def shown(server):
    incidents = [server.get(f"/api/v1/incidents/{each['id']}") for each in server.get("/api/v1/incidents")["results"]]
    kept = [(each["id"], each["state"], each["run_count"], each["timeline"], each["evidence"]) for each in incidents]
    return kept, server.get("/api/v1/runs"), server.get("/api/v1/violations"), server.get("/api/v1/contracts")


@pytest.fixture(scope="module")
def saved(server, tmp_path_factory):
    """A backup of the running server, and what the server showed then."""
    private, other = turn("scorer", attributes={"user.id": MARKER}), turn("notifier")
    server.post("/api/v1/contracts", {"id": "quote", "version": 1, "worker": "pricing"})
    server.send(records(private, report(private, message=f"{MARKER} is no score"), outcome(private)))
    server.send(records(other, report(other, "notice-format", message="No greeting")))
    server.settle()
    wait_for(lambda: [bool(incident[-1]) for incident in shown(server)[0]] == [True, True])
    for number, *_ in shown(server)[0]:
        server.post(f"/api/v1/incidents/{number}/resolve", {"note": AWKWARD_TEXT})
    file = tmp_path_factory.mktemp("backup") / "backup.tar"
    command(server, "backup", file)
    return file, shown(server)


@pytest.mark.parametrize("stores", [{}, {"BACKTRAIL_CLICKHOUSE_URL": ""}], ids=["servers", "embedded"])
def test_a_backup_of_postgresql_restores_whole_and_takes_new_rows(server, saved, tmp_path, stores):
    file, before = saved
    target = Server(tmp_path, BACKTRAIL_BOOTSTRAP_KEY=server.key, **stores)
    command(target, "restore", file)
    with target:
        target.settle()
        assert shown(target) == before
        number = before[0][0][0]
        assert target.post(f"/api/v1/incidents/{number}/comments", {"text": "Next"})["timeline"][-1]["text"] == "Next"


def test_a_deletion_reaches_both_stores_and_the_next_backup_but_no_other_run(server, saved, tmp_path):
    assert holders(server, MARKER) >= {"records", "runs", "incidents_incident", "incidents_keptrun"}
    server.post("/api/v1/deletions", {"subject": "user", "value": MARKER})
    wait_for(lambda: not holders(server, MARKER), 120)
    assert len(server.get("/api/v1/runs")["results"]) == 1
    assert holders(server, "No greeting") >= {"records", "incidents_incident"}
    command(server, "backup", tmp_path / "after.tar")
    target = Server(tmp_path)
    command(target, "restore", tmp_path / "after.tar")
    with target:
        assert (holders(target, MARKER), bool(holders(target, "No greeting"))) == (set(), True)
