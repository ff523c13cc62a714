from datetime import timedelta

import pytest
from django.apps import apps
from django.utils import timezone

from attribution.maintenance import tasks
from attribution.maintenance.store import project_tables


@pytest.fixture
def holders(clickhouse):
    """Names every table and model that holds a text, also in rows that are only marked as deleted."""
    # Earlier tests have left their projects' rows, and some are huge.
    earlier = [project_id for (project_id,) in clickhouse.rows("SELECT DISTINCT project_id FROM records")]
    own = dict.fromkeys(project_tables(), f"PREWHERE project_id NOT IN {[0, *earlier]}")

    def holds(table, text):
        rows = f"{table} {own.get(table, '')} WHERE position(toString(tuple(*)), {{text:String}})"
        return clickhouse.rows(f"SELECT 1 FROM {rows} SETTINGS apply_deleted_mask = 0", {"text": text})

    def find(text):
        found = {table for (table,) in clickhouse.rows("SHOW TABLES") if holds(table, text)}
        return found | {model.__name__ for model in apps.get_models() if text in str(list(model.objects.values()))}

    return find


@pytest.fixture
def maintain():
    """One round of the job."""
    return lambda minutes_on=0: tasks.advance(timezone.now() + timedelta(minutes=minutes_on))
