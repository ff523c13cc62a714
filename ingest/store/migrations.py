"""Applies the numbered SQL files in schema/, each once.

ClickHouse has no transactions for DDL, so a migration can stop halfway. Every statement must therefore be safe to run
again, and a file enters the ledger only after its last one.
"""

from pathlib import Path
from urllib.parse import urlsplit

from ingest.store import older_servers
from ingest.store.client import ClickHouse

SCHEMA = Path(__file__).with_name("schema")
LEDGER = """
CREATE TABLE IF NOT EXISTS schema_migrations (name String, applied_at DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY name
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
"""
# This entry stays in the ledger while a restore runs.
UNFINISHED_RESTORE = "unfinished restore"
ONE_SERVER = "one server"


class SchemaError(Exception):
    """What is stored does not fit this version or these settings."""


def migrate(clickhouse: ClickHouse, folder: Path = SCHEMA) -> list[str]:
    """Returns the names of the files that it applied."""
    server_version = None
    if isinstance(clickhouse.location, str):
        server = ClickHouse(urlsplit(clickhouse.location)._replace(path="").geturl())
        server_version = _supported_version(server)
        _create_databases(clickhouse, server)
    _open_ledger(clickhouse)
    applied = {name for (name,) in clickhouse.rows("SELECT name FROM schema_migrations")}
    if UNFINISHED_RESTORE in applied:
        raise SchemaError("A restore was cut short. Run `backtrail restore` again.")
    files = {file.stem: file for file in sorted(folder.glob("*.sql"))}
    if unknown := applied - files.keys():
        raise SchemaError(f"The data was written by a newer Backtrail (migration {max(unknown)}): upgrade.")
    pending = [name for name in files if name not in applied]
    for name in pending:
        for statement in _statements(clickhouse, files[name], server_version):
            clickhouse.command(statement)
        clickhouse.insert("schema_migrations", ["name"], [[name]])
    return pending


def _statements(clickhouse: ClickHouse, file: Path, server_version: tuple[int, ...] | None) -> list[str]:
    statements = file.read_text().split(";\n")
    # The embedded engine's version is fixed, so there an unknown setting is a mistake, and must fail.
    if server_version:
        sql = "SELECT name FROM system.merge_tree_settings UNION ALL SELECT name FROM system.settings"
        known = {name for (name,) in clickhouse.rows(sql)}
        statements = [older_servers.with_known_settings(statement, known) for statement in statements]
        if server_version < older_servers.AS_WRITTEN:
            statements = [older_servers.in_older_syntax(statement) for statement in statements]
    return [statement for statement in statements if statement.strip()]


def _supported_version(server: ClickHouse) -> tuple[int, ...]:
    named = server.server_version()
    if (version := older_servers.release(named)) < older_servers.OLDEST:
        oldest = ".".join(map(str, older_servers.OLDEST))
        raise SchemaError(f"The ClickHouse server is version {named}, and Backtrail needs {oldest} or later.")
    return version


def _create_databases(clickhouse: ClickHouse, server: ClickHouse) -> None:
    """Creates only missing databases, so an account without that right can use ones made for it."""
    cluster = clickhouse.cluster
    if cluster and not _count_shards(server, cluster.name):
        raise SchemaError(f"ClickHouse has no cluster named {cluster.name!r}: see its system.clusters.")
    existing = {name for (name,) in server.rows("SHOW DATABASES")}
    for name in {clickhouse.database, *([cluster.shard_database] if cluster else [])} - existing:
        server.command(f"CREATE DATABASE IF NOT EXISTS `{name}`" + (f" ON CLUSTER '{cluster.name}'" if cluster else ""))


def _open_ledger(clickhouse: ClickHouse) -> None:
    """The ledger's comment records the shard count.

    If that changed, a row could land apart from the one it replaces.
    """
    cluster = clickhouse.cluster
    layout = f"a cluster of {_count_shards(clickhouse, cluster.name)} shard(s)" if cluster else ONE_SERVER
    ledgers = clickhouse.rows(
        """SELECT engine = 'Distributed', comment FROM system.tables WHERE name = 'schema_migrations'
        AND database IN (currentDatabase(), concat(currentDatabase(), '_shard')) ORDER BY database DESC"""
    )
    if ledgers and (stored := ledgers[0][1] or ONE_SERVER) != layout:
        raise SchemaError(
            f"The tables were made for {stored}, and these settings mean {layout}. "
            "Move the data into a new database with `backtrail backup` and `backtrail restore`."
        )
    if not cluster or not any(distributed for distributed, _ in ledgers):
        clickhouse.command(f"{LEDGER} COMMENT '{layout}'")


def _count_shards(clickhouse: ClickHouse, name: str) -> int:
    sql = "SELECT uniqExact(shard_num) FROM system.clusters WHERE cluster = {name:String}"
    return int(clickhouse.value(sql, {"name": name}))
