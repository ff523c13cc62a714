"""Loads a backup into empty stores: under the schema that it was made with, and then migrated like any older data."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from clickhouse_connect.driver.exceptions import DatabaseError
from cryptography.fernet import InvalidToken
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

from attribution.alerts.encryption import seal, unseal
from attribution.alerts.models import Channel
from attribution.drift.models import Watch
from attribution.investigations.models import Investigator
from attribution.jobs.leases import lease
from attribution.maintenance import store
from attribution.maintenance.backups import archive, relational
from attribution.maintenance.backups.archive import DATABASE, BackupError, Manifest
from attribution.projects import audit
from attribution.projects.models import Project
from attribution.trace_store import clickhouse, of_project
from ingest.store.arrivals import queue_again
from ingest.store.migrations import SCHEMA, UNFINISHED_RESTORE, migrate

LEDGER = "schema_migrations"
EXACT_NUMBERS = {"precise_float_parsing": 1}
# A record is stamped before it is written, and by another host's clock.
WRITE_MARGIN_NS = 5 * 60 * 10**9
CHANGED_DURING_BACKUP = f"""
SELECT trace_id, minute FROM {of_project("records")}
    AND received_at >= fromUnixTimestamp64Nano({{since:Int64}} - {WRITE_MARGIN_NS})
UNION ALL
SELECT arrayJoin(trace_ids), toStartOfMinute(run_started_at) FROM {of_project("runs")}
    AND digested_ns >= {{since:Int64}}
"""

Report = Callable[[str, float], None]


@dataclass(frozen=True, slots=True)
class Restored:
    manifest: Manifest
    unreadable_channels: list[str]
    needs_rebuild: bool


def restore(path: Path, report: Report) -> Restored:
    """`report` is called with the current stage and its share done."""
    with lease("migrations", wait=True):
        was_cut_short = _check_target()
        manifest = _check_file(path, report)
        if was_cut_short:
            _clear()
        _create_tables(manifest)
        _load(path, report)
        # This comes first, because a migration may read what is sealed.
        unreadable = [channel.name for channel in _reseal(Channel, manifest)]
        # A model's key that cannot be read is left as it is: nothing is sent, and the Investigator page says why.
        _reseal(Investigator, manifest)
        call_command("migrate", verbosity=0, skip_checks=True)
        # Otherwise drift would take the gap since the backup for a silence, and page.
        Watch.objects.update(last_news_at=timezone.now())
        for project_id in Project.objects.values_list("id", flat=True):
            queue_again(clickhouse(), project_id, "restore", CHANGED_DURING_BACKUP, since=manifest.clock_ns)
        audit.record("the command line", "restored a backup", manifest.made_at)
        store.erase(LEDGER, "name = {name:String}", {"name": UNFINISHED_RESTORE})
        return Restored(manifest, unreadable, needs_rebuild=bool(migrate(clickhouse())))


def _check_target() -> bool:
    """Raises unless the stores are empty or left by an interrupted restore. Returns whether they need clearing."""
    tables = _clickhouse_tables()
    marked = f"SELECT 1 FROM {LEDGER} WHERE name = {{name:String}}"
    if LEDGER in tables and clickhouse().rows(marked, {"name": UNFINISHED_RESTORE}):
        return True
    advice = "A restore needs empty stores, on which no server has started."
    if connection.introspection.table_names():
        place = "The database of BACKTRAIL_DATABASE_URL" if settings.DATABASE_URL else settings.DATA_DIR
        raise BackupError(f"{place} is not empty. {advice}")
    if tables and not _are_bare(tables):
        raise BackupError(f"ClickHouse's database {clickhouse().database!r} is not empty. {advice}")
    return bool(tables)


def _clickhouse_tables() -> list[str]:
    try:
        return [name for (name,) in clickhouse().rows("SHOW TABLES")]
    except DatabaseError as error:
        if error.name == "UNKNOWN_DATABASE":
            return []
        raise


def _are_bare(tables: list[str]) -> bool:
    """Whether the tables are Backtrail's and empty, as when a restore stopped before marking the ledger."""
    own = store.project_tables()
    return set(tables) == {LEDGER, *own} and not any(clickhouse().rows(f"SELECT 1 FROM {name} LIMIT 1") for name in own)


def _check_file(path: Path, report: Report) -> Manifest:
    with path.open("rb") as file:
        manifest, pieces = archive.read(file)
        known = {schema.stem for schema in SCHEMA.glob("*.sql")}
        if relational.unknown_migrations(manifest.database_migrations) or set(manifest.clickhouse_migrations) - known:
            raise BackupError(archive.NEWER.format(manifest.version))
        for _ in pieces:
            report("Checking", file.tell() / path.stat().st_size)
    return manifest


def _clear() -> None:
    relational.drop_tables()
    for table in sorted(_clickhouse_tables(), key=lambda table: table == LEDGER):
        clickhouse().command(f"DROP TABLE {table} SYNC")


def _create_tables(manifest: Manifest) -> None:
    with TemporaryDirectory() as folder:
        for name in manifest.clickhouse_migrations:
            shutil.copy(SCHEMA / f"{name}.sql", folder)
        migrate(clickhouse(), Path(folder))
    # While this is in the ledger no server starts, and the next restore may clear the stores.
    clickhouse().insert(LEDGER, ["name"], [[UNFINISHED_RESTORE]])
    relational.migrate_to(manifest.database_migrations)


def _load(path: Path, report: Report) -> None:
    with path.open("rb") as file, transaction.atomic():
        manifest, pieces = archive.read(file)
        models, tables = relational.models_at(manifest.database_migrations), store.project_tables()
        for kind, table, lines in pieces:
            if table not in (models if kind == DATABASE else tables):
                raise BackupError(f"The backup holds a table {table!r}, which its own migrations do not make.")
            columns = manifest.columns[kind][table]
            if kind == DATABASE:
                relational.load(models[table], columns, lines)
            else:
                with clickhouse().writing(f"INSERT INTO {table}", table) as client:
                    client.raw_insert(table, columns, lines, fmt="TabSeparated", settings=EXACT_NUMBERS)
            report("Restoring", file.tell() / path.stat().st_size)
        relational.write_sequences(models, manifest.sequences)


def _reseal(model: type[Channel | Investigator], manifest: Manifest) -> list[Any]:
    """Encrypts each row again under this server's key. Returns the rows that cannot be decrypted."""
    as_saved: Any = relational.models_at(manifest.database_migrations).get(model._meta.db_table)
    old_key, unreadable = manifest.secret_key or settings.SECRET_KEY, []
    for row in as_saved.objects.exclude(sealed="") if as_saved else ():
        try:
            row.sealed = seal(unseal(row.sealed, old_key))
        except InvalidToken:
            unreadable.append(row)
        else:
            row.save(update_fields=["sealed"])
    return unreadable
