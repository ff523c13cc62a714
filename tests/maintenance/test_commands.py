"""The commands as programs. The first server is always embedded, so the pass on servers moves it to servers."""

import sqlite3
import stat
import subprocess
from contextlib import closing
from itertools import compress
from types import SimpleNamespace

import httpx
import msgspec
import psycopg
import pytest

from attribution.alerts.encryption import Address, seal, unseal
from attribution.maintenance.backups import archive
from tests.support.bursts import send_burst
from tests.support.processes import Program, wait_for
from tests.support.receivers import HttpReceiver
from tests.support.refunds import refund
from tests.support.server import PROGRAM, Server, clean_environment, migrated

EMBEDDED = {"BACKTRAIL_CLICKHOUSE_URL": "", "BACKTRAIL_OUTBOUND_ALLOW": "127.0.0.1"}
MODEL_PAGE = "/p/default/settings/investigator"
AWKWARD_TEXT = "tab\t line\n back\\slash \\N 退款 \0"


def backtrail(*arguments, data_dir, environment=None):
    command = [PROGRAM, *map(str, arguments), "--data-dir", data_dir]
    return subprocess.run(command, env=environment or clean_environment(), capture_output=True, text=True, check=False)


def on(server, *arguments):
    done = backtrail(*arguments, data_dir=server.data_dir, environment=server.environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def shown(server, trace_id):
    paths = ("/api/v1/runs", "/api/v1/contracts", "/api/v1/violations", f"/api/v1/traces/{trace_id}")
    incidents = [(found["id"], found["run_count"]) for found in server.get("/api/v1/incidents")["results"]]
    return [incidents, *(server.get(path) for path in paths)]


def rewritten(source, target, edit=lambda pieces: pieces, **changes):
    with source.open("rb") as file:
        manifest, pieces = archive.read(file)
        target.write_bytes(b"".join(archive.write(msgspec.structs.replace(manifest, **changes), edit(pieces))))
    return target


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The backup of a running server, whose one alert has not got through yet."""
    folder, run = tmp_path_factory.mktemp("source"), refund(note=AWKWARD_TEXT)
    run.spans[0].attributes["gen_ai.system_instructions"] = AWKWARD_TEXT * 100
    with HttpReceiver() as receiver:
        receiver.gate.clear()
        with Server(migrated(folder), **EMBEDDED) as server:
            server.post("/api/v1/channels", {"name": "hook", "url": receiver.url})
            server.post("/api/v1/contracts", {"id": "quote", "version": 1, "worker": "pricing"})
            server.send(run)
            admin, model = server.set_up_admin(), {"url": receiver.url, "model": "m", "key": "k", "protocol": "openai"}
            model |= {"daily_tokens": 0, "case_chars": 5000, "sample_percent": 0}
            admin.post(MODEL_PAGE, data=model, headers={"X-CSRFToken": admin.cookies["backtrail_csrf"]})
            send_burst(server, "scorer")
            with closing(sqlite3.connect(server.data_dir / "backtrail.sqlite3")) as database, database:
                database.execute("UPDATE sqlite_sequence SET seq = 500 WHERE name = 'projects_apikey'")
            wait_for(lambda: receiver.requests)
            server.settle()
            on(server, "backup", folder / "backup.tar", "--url", server.url)
            refused = [
                httpx.post(f"{server.url}/backup", timeout=60).status_code,
                server.api.post("/backup").status_code,
            ]
            trace_id = run.spans[0].trace_id
            before = shown(server, trace_id)
        receiver.gate.set()
        yield SimpleNamespace(
            file=folder / "backup.tar",
            server=server,
            receiver=receiver,
            trace_id=trace_id,
            shown=before,
            refused=refused,
        )


def test_only_the_owner_of_the_data_folder_gets_or_reads_a_backup(saved):
    assert saved.refused == [401, 401]
    assert stat.S_IMODE(saved.file.stat().st_mode) == 0o600


def test_a_restored_server_shows_the_same_and_sends_its_pending_alert_once(saved, tmp_path):
    settings = {"BACKTRAIL_SECRET_KEY": "another key" * 5, "BACKTRAIL_OUTBOUND_ALLOW": "127.0.0.1"}
    target = Server(tmp_path, BACKTRAIL_BOOTSTRAP_KEY=saved.server.key, **settings)
    on(target, "restore", saved.file)
    with target:
        target.settle()
        assert shown(target, saved.trace_id) == saved.shown
        url = target.environment.get("BACKTRAIL_DATABASE_URL")
        with closing(
            psycopg.connect(url) if url else sqlite3.connect(target.data_dir / "backtrail.sqlite3")
        ) as database:
            [(sealed,)] = database.execute("SELECT sealed FROM investigations_investigator")
        assert unseal(sealed, settings["BACKTRAIL_SECRET_KEY"]) == Address(saved.receiver.url, "k")
        assert target.post("/api/v1/keys", {"name": "next", "scope": "read"})["id"] == 501
        wait_for(lambda: target.get("/api/v1/deliveries", status="delivered")["results"])
        assert "from 31 traces" in on(target, "rebuild")
        assert shown(target, saved.trace_id) == saved.shown
        assert len(target.get("/api/v1/deliveries")["results"]) == 1
        target.kill()
        on(target, "backup", tmp_path / "again.tar")
    assert len({request.headers["webhook-id"] for request in saved.receiver.requests}) == 1
    assert b"another key" not in (tmp_path / "again.tar").read_bytes()
    back = backtrail("restore", tmp_path / "again.tar", data_dir=tmp_path / "back")
    assert (back.returncode, "'hook'" in back.stderr) == (0, True)


def test_a_target_in_use_and_a_damaged_or_newer_file_are_refused(saved, tmp_path):
    assert "is not empty" in backtrail("restore", saved.file, data_dir=saved.server.data_dir).stderr
    (cut := tmp_path / "cut.tar").write_bytes(saved.file.read_bytes()[:-3000])
    assert "damaged" in backtrail("restore", cut, data_dir=tmp_path / "data").stderr
    newer = rewritten(saved.file, tmp_path / "newer.tar", database_migrations=[("care", "0099_later")])
    assert "newer Backtrail" in backtrail("restore", newer, data_dir=tmp_path / "data").stderr
    assert "There is no Backtrail" in backtrail("backup", tmp_path, data_dir=tmp_path / "data").stderr


def test_a_backup_from_before_some_migrations_restores_over_a_restore_that_failed(saved, tmp_path):
    with saved.file.open("rb") as file:
        manifest, _ = archive.read(file)
    older = {
        "database_migrations": [key for key in manifest.database_migrations if key[0] != "care"],
        "clickhouse_migrations": ["0001_records", "0002_runs"],
    }
    failed = backtrail("restore", rewritten(saved.file, tmp_path / "odd.tar", **older), data_dir=tmp_path / "data")
    assert "its own migrations do not make" in failed.stderr

    columns, kept = manifest.columns[archive.CLICKHOUSE], {}
    for table in ("records", "trace_index"):
        kept[table] = [not name.startswith(("passage_", "first_", "last_", "conversation")) for name in columns[table]]
        columns[table] = list(compress(columns[table], kept[table]))

    def as_they_were(pieces):
        for piece in pieces:
            if piece.store == archive.DATABASE:
                yield piece
            elif piece.table in kept:
                rows = (compress(line.split(b"\t"), kept[piece.table]) for line in piece.lines.splitlines())
                yield piece._replace(lines=b"".join(b"\t".join(row) + b"\n" for row in rows))

    file = rewritten(saved.file, tmp_path / "older.tar", as_they_were, columns=manifest.columns, **older)
    assert "`backtrail rebuild` fills them" in backtrail("restore", file, data_dir=tmp_path / "data").stdout
    assert "from 31 traces" in backtrail("rebuild", data_dir=tmp_path / "data").stdout


def test_a_migration_can_read_what_the_backup_sealed_under_its_own_key(saved, tmp_path, settings):
    with saved.file.open("rb") as file:
        manifest, _ = archive.read(file)
    settings.SECRET_KEY, columns = manifest.secret_key, manifest.columns[archive.DATABASE]["alerts_channel"]
    bot = {"sealed": seal(Address("https://bots.example.com/robot/send?access_token=1"))}

    def as_a_bot(pieces):
        for piece in (piece for piece in pieces if piece.store == archive.DATABASE):
            if piece.table == "alerts_channel":
                row = dict(zip(columns, msgspec.json.decode(piece.lines), strict=True)) | bot
                yield piece._replace(lines=msgspec.json.encode(list(row.values())) + b"\n")
            else:
                yield piece

    older = [key for key in manifest.database_migrations if key[0] != "alerts" or key[1] == "0001_initial"]
    file = rewritten(saved.file, tmp_path / "older.tar", as_a_bot, database_migrations=older)
    done = backtrail("restore", file, data_dir=tmp_path / "data")
    assert done.returncode == 0, done.stderr
    with closing(sqlite3.connect(tmp_path / "data" / "backtrail.sqlite3")) as database:
        assert database.execute("SELECT kind FROM alerts_channel").fetchall() == [("dingtalk",)]


def test_a_backup_that_is_told_to_end_leaves_no_file(tmp_path):
    (folder := tmp_path / "backups").mkdir()
    with Server(migrated(tmp_path), **EMBEDDED) as server, HttpReceiver() as stalling:
        stalling.gate.clear()
        command = [PROGRAM, "backup", folder, "--data-dir", server.data_dir, "--url", stalling.url]
        with Program(command, tmp_path / "backup-log", lambda: stalling.requests, env=server.environment) as backup:
            assert list(folder.iterdir())
            backup.process.terminate()
            assert backup.process.wait() == 1
        stalling.gate.set()
    assert [*folder.iterdir(), *server.data_dir.glob("backup-ticket-*")] == []
