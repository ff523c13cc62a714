"""What differs on a server or a cluster, against the stand-in."""

import secrets

import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from ingest.store import migrations, mutations, older_servers
from ingest.store.client import ClickHouse
from ingest.store.errors import StorageUnavailable
from ingest.store.migrations import SchemaError, migrate
from ingest.store.mutations import delete_rows, replicas_lag
from ingest.store.writer import LEFT_TO_THE_MERGE
from tests.support.services import ClickHouseFront, running

NOTES = "CREATE TABLE IF NOT EXISTS notes (n UInt8) ENGINE = MergeTree ORDER BY n SETTINGS {};\n"


@pytest.fixture(scope="module")
def connect():
    with running(ClickHouseFront) as front:
        yield lambda cluster="": ClickHouse(f"{front.url}/test_{secrets.token_hex(4)}", cluster)


@pytest.fixture
def with_notes(connect, tmp_path):
    def make(cluster="", settings="index_granularity = 64"):
        (tmp_path / "0001_notes.sql").write_text(NOTES.format(settings))
        migrate(store := connect(cluster), tmp_path)
        store.insert("notes", ["n"], [[1], [2]])
        return store

    return make


def test_a_server_that_is_too_old_is_refused_before_anything_is_made(connect, monkeypatch):
    monkeypatch.setattr(older_servers, "OLDEST", (99, 1))
    with pytest.raises(SchemaError, match=r"is version \d+\.\d+.*needs 99\.1 or later"):
        migrate(store := connect())
    with pytest.raises(DatabaseError, match="UNKNOWN_DATABASE"):
        store.rows("SELECT 1")


def test_tuning_that_a_server_does_not_know_is_left_out(with_notes):
    store = with_notes(settings="from_a_later_version = 1, fsync_after_insert = 1")
    assert "fsync_after_insert = 1" in store.value("SHOW CREATE TABLE notes")


def test_the_schema_can_be_made_of_replicated_tables_and_searched_as_an_older_server_needs(connect, monkeypatch):
    monkeypatch.setattr(older_servers, "AS_WRITTEN", (99, 1))
    store = connect("lone")
    assert migrate(store) == sorted(file.stem for file in migrations.SCHEMA.glob("*.sql"))
    search = f"SELECT 1 FROM {store.cluster.shard_database}.records WHERE hasAllTokens(content, 'word')"
    store.insert("records", ["attributes"], [["A Word"]], **LEFT_TO_THE_MERGE)
    assert store.value(f"SELECT secondary_indices_compressed_bytes FROM {store.parts} WHERE table = 'records'")
    assert store.rows(f"{search} SETTINGS force_data_skipping_indices = 'words'") == [(1,)]


@pytest.mark.parametrize(("cluster", "lags"), [("", False), ("lone", False), ("limping", True)])
def test_a_deletion_does_not_wait_for_a_replica_that_is_down_and_knows_of_it(with_notes, cluster, lags):
    store = with_notes(cluster)
    assert [delete_rows(store, "notes", "n = {n:UInt8}", {"n": 1}) for _ in range(2)] == [True, False]
    assert (store.rows("SELECT n FROM notes"), replicas_lag(store)) == ([(2,)], lags)


def test_a_deletion_that_a_live_replica_does_not_carry_out_is_no_success(with_notes, monkeypatch):
    store = with_notes("lone")
    store.command(f"SYSTEM STOP MERGES {store.cluster.shard_database}.notes")
    # As when the statement's own wait has run out.
    monkeypatch.setattr(mutations, "BRIEF_WAIT", "mutations_sync = 0")
    monkeypatch.setattr(mutations, "JOB_SECONDS", 0)
    with pytest.raises(StorageUnavailable, match=r"system\.mutations"):
        delete_rows(store, "notes", "n = 1", {})
    assert replicas_lag(store)
