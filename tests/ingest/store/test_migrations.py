import shutil

import pytest

from attribution.runs.derived import derived_tables
from ingest.store.migrations import SCHEMA, SchemaError, migrate
from ingest.store.older_servers import with_known_settings


def test_applied_migrations_do_not_run_again(clickhouse):
    assert migrate(clickhouse) == []


def test_migrations_that_stopped_before_the_ledger_run_again(clickhouse):
    clickhouse.command("TRUNCATE TABLE schema_migrations")
    assert migrate(clickhouse) == sorted(file.stem for file in SCHEMA.glob("*.sql"))


def test_data_from_a_newer_version_is_refused(clickhouse, tmp_path):
    shutil.copy(min(SCHEMA.glob("*.sql")), tmp_path)
    with pytest.raises(SchemaError, match="newer Backtrail"):
        migrate(clickhouse, tmp_path)


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("CREATE t SETTINGS a = 'x, new',\n -- Why.\n new = 2,\n b = 3", "CREATE t SETTINGS a = 'x, new', b = 3"),
        ("CREATE t SETTINGS new = 2", "CREATE t "),
        ("-- SETTINGS new\nALTER t MODIFY SETTING new = 2, a = 1", "ALTER t MODIFY SETTING a = 1"),
        ("ALTER t RESET SETTING new", ""),
        ("ALTER t ADD COLUMN new String", "ALTER t ADD COLUMN new String"),
    ],
)
def test_only_settings_that_the_server_knows_are_sent(written, sent):
    assert with_known_settings(written, {"a", "b"}) == sent


def test_no_two_migrations_share_a_number():
    numbers = [file.name[:4] for file in SCHEMA.glob("*.sql")]
    assert len(numbers) == len(set(numbers))


def test_every_table_syncs_what_it_inserts_and_what_it_merges(clickhouse):
    engines = dict(clickhouse.rows("SELECT name, engine_full FROM system.tables WHERE engine LIKE '%MergeTree'"))
    synced = ("fsync_after_insert = 1", "min_rows_to_fsync_after_merge = 1")
    assert {name for name, engine in engines.items() if all(setting in engine for setting in synced)} >= {
        *derived_tables(),
        "records",
        "passages",
        "sweeps",
        "trace_index",
        "arrivals",
        "schema_migrations",
    }
