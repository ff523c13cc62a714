"""Puts records through the real writer and digest, in the test's own process."""

from attribution.runs.digest import digest_waiting
from attribution.trace_store import clickhouse, writer
from attribution.web.timerange import TimeRange
from ingest.times import EPOCH
from tests.support.spans import records

ALL_TIME = TimeRange(EPOCH, EPOCH.replace(year=2100))


def store(project, *items, imported=False):
    """Stores spans and events, and digests them."""
    writer().write(project.id, records(*items), imported)
    digest_waiting()


def table(project, name, columns="*", order="run_id"):
    """The current rows of a derived table."""
    return clickhouse().dicts(f"SELECT {columns} FROM {name} FINAL WHERE project_id = {project.id} ORDER BY {order}")
