"""The relational database as rows that suit SQLite and PostgreSQL alike.

Models are taken from the migrations, as they were when the rows were written, so a release can load an older one's.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import AutoField, Field, Model

Migration = tuple[str, str]
Models = dict[str, type[Model]]

LEFT_OUT = {
    # Django makes these by itself.
    "auth_permission",
    "django_content_type",
    # These describe running processes and live traffic. Restored, they would report the gap since the backup.
    "alerts_digestprobe",
    "django_session",
    "monitoring_process",
    "projects_loginattempt",
    "sources_arrivals",
}


def applied_migrations() -> list[Migration]:
    return sorted(MigrationLoader(connection).applied_migrations)


def unknown_migrations(migrations: Collection[Migration]) -> set[Migration]:
    return set(migrations).difference(MigrationLoader(None).graph.nodes)


def migrate_to(migrations: list[Migration]) -> None:
    executor = MigrationExecutor(connection)
    # Target only the latest migrations: Django would roll back to an earlier one that is named.
    nodes = executor.loader.graph.node_map
    latest = [key for key in migrations if not any(child.key in migrations for child in nodes[key].children)]
    executor.migrate(latest)


def models_at(migrations: list[Migration]) -> Models:
    models = MigrationLoader(None).project_state(migrations).apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in models if model._meta.db_table not in LEFT_OUT}


def fields_of(model: type[Model]) -> dict[str, "Field[Any, Any]"]:
    return {str(field.column): field for field in model._meta.concrete_fields}


@contextmanager
def snapshot() -> Iterator[None]:
    """A read-only transaction. Django's `atomic` would block SQLite's writers."""
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def dump(model: type[Model]) -> Iterator[bytes]:
    rows = model._base_manager.order_by("pk").values_list(*(field.attname for field in fields_of(model).values()))
    return (msgspec.json.encode(row) + b"\n" for row in rows.iterator(chunk_size=200))


def load(model: type[Model], columns: list[str], lines: bytes) -> None:
    """In plain SQL, because saving a model would set its `auto_now` fields anew."""
    fields, quoted = [fields_of(model)[column] for column in columns], connection.ops.quote_name
    rows = [
        [field.get_db_prep_save(field.to_python(value), connection) for field, value in zip(fields, row, strict=True)]
        for row in msgspec.json.Decoder().decode_lines(lines)
    ]
    names, places = ", ".join(map(quoted, columns)), ", ".join(["%s"] * len(columns))
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {quoted(model._meta.db_table)} ({names}) VALUES ({places})", rows)


def read_sequences(models: Models) -> dict[str, int]:
    """The last id that each table gave out, even if its row is gone: a deleted project's id must never recur."""
    found = {}
    with connection.cursor() as cursor:
        for table, model in models.items():
            if isinstance(key := model._meta.pk, AutoField):
                if connection.vendor == "sqlite":
                    cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
                else:
                    cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", [table, key.column])
                found[table] = max(cursor.fetchone()[0] or 0, _highest_id(model))
    return {table: last for table, last in found.items() if last}


def write_sequences(models: Models, sequences: dict[str, int]) -> None:
    with connection.cursor() as cursor:
        for table, last in sequences.items():
            if connection.vendor == "sqlite":
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
                cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last])
            else:
                column = models[table]._meta.pk.column
                cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, column, last])


def drop_tables() -> None:
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.constraint_checks_disabled(), connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"DROP TABLE {connection.ops.quote_name(table)}{cascade}")


def _highest_id(model: type[Model]) -> int:
    return model._base_manager.order_by("-pk").values_list("pk", flat=True).first() or 0
