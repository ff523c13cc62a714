"""This process's ClickHouse connections and writer, and the way to read one project's rows."""

from functools import cache
from threading import Lock

from django.conf import settings
from django.core.management import call_command

from attribution.jobs.leases import lease
from ingest.store.client import ClickHouse
from ingest.store.migrations import migrate
from ingest.store.writer import Writer

PROJECT = "project_id = {project:UInt32}"

_opening = Lock()


def clickhouse() -> ClickHouse:
    return writer().clickhouse


def writer() -> Writer:
    with _opening:
        return _open()


def of_project(source: str, *conditions: str, clause: str = "WHERE") -> str:
    """What follows FROM in a read of one project's rows. More `AND`s may follow it, and any `OR` needs brackets.

    `source` is a table with its FINAL or ARRAY JOIN. The query fails without the parameter `project`.
    """
    return f"{source} {clause} {' AND '.join((PROJECT, *conditions))}"


def has_rows(project_id: int, table: str) -> bool:
    return bool(clickhouse().poll(table, f"SELECT 1 FROM {of_project(table)} LIMIT 1", {"project": project_id}))


def has_records(project_id: int) -> bool:
    return has_rows(project_id, "records")


def migrate_all() -> None:
    """Brings both stores up to date. Processes that start together take turns."""
    with lease("migrations", wait=True):
        call_command("migrate", verbosity=0, skip_checks=True)
        migrate(clickhouse())


@cache
def _open() -> Writer:
    return Writer(ClickHouse(settings.CLICKHOUSE_URL or settings.DATA_DIR / "clickhouse", settings.CLICKHOUSE_CLUSTER))
