"""Makes a backup, also while records arrive and are digested."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from typing import IO, cast

from django.conf import settings
from django.utils import timezone

from attribution import environment
from attribution.jobs.leases import lease
from attribution.maintenance import store
from attribution.maintenance.backups import archive, relational
from attribution.maintenance.backups.archive import CLICKHOUSE, DATABASE, BackupError, Manifest, Piece
from attribution.projects import audit
from attribution.trace_store import clickhouse

# Tables are read at different moments. This order ensures that each run's records, and each record's passages and
# index, are in the backup. The restore queues again whatever changed meanwhile.
FIRST, LAST = ["arrivals"], ["records", "passages", "trace_index"]
READ_BYTES = 2**20
# These go in the SQL text: passed as separate settings, they make the embedded driver buffer the whole result.
SMALL_BLOCKS = "SETTINGS max_block_size = 1000, max_threads = 1, output_format_parallel_formatting = 0"


def check_source() -> None:
    place = "BACKTRAIL_DATABASE_URL" if settings.DATABASE_URL else settings.DATA_DIR
    if not (migrations := relational.applied_migrations()):
        raise BackupError(f"There is no Backtrail in {place}. Is that where the server keeps its data?")
    if relational.unknown_migrations(migrations):
        raise BackupError(f"A newer Backtrail wrote the data in {place}. Use that one.")


def backup_bytes() -> Iterator[bytes]:
    with lease(store.MAINTENANCE_LEASE, wait=True), ExitStack() as reading:
        if not (tables := store.project_tables()):
            raise BackupError("ClickHouse holds none of Backtrail's tables. Is BACKTRAIL_CLICKHOUSE_URL the server's?")
        audit.record("the command line", "began a backup")
        migrations = relational.applied_migrations()
        models = relational.models_at(migrations)
        reading.enter_context(relational.snapshot())
        manifest = _manifest(migrations, models, tables)

        def pieces() -> Iterator[Piece]:
            for table, model in models.items():
                yield from archive.cut(DATABASE, table, relational.dump(model))
            reading.close()
            for table in [*FIRST, *(table for table in tables if table not in FIRST + LAST), *LAST]:
                yield from archive.cut(CLICKHOUSE, table, _dump(table, tables[table]))

        yield from archive.write(manifest, pieces())


def _manifest(
    migrations: list[relational.Migration], models: relational.Models, tables: dict[str, list[str]]
) -> Manifest:
    stored_rows = clickhouse().value(f"SELECT sum(rows) FROM {clickhouse().parts}")
    return Manifest(
        format=archive.FORMAT,
        version=version("backtrail"),
        made_at=timezone.now(),
        clock_ns=store.clock_ns(),
        database_migrations=migrations,
        clickhouse_migrations=[name for (name,) in clickhouse().rows("SELECT DISTINCT name FROM schema_migrations")],
        columns={
            DATABASE: {table: list(relational.fields_of(model)) for table, model in models.items()},
            CLICKHOUSE: tables,
        },
        sequences=relational.read_sequences(models),
        row_count=stored_rows + sum(model._base_manager.count() for model in models.values()),
        # A key that the operator supplies is theirs to keep. A generated one exists nowhere but in the data folder.
        secret_key="" if environment.text("SECRET_KEY") else settings.SECRET_KEY,
    )


def _dump(table: str, columns: list[str]) -> Iterator[bytes]:
    sql = f"SELECT {', '.join(columns)} FROM {table} {SMALL_BLOCKS}"
    with clickhouse().client(sql) as client, client.raw_stream(sql, fmt="TabSeparated") as rows:
        yield from iter(partial(cast(IO[bytes], rows).read, READ_BYTES), b"")
