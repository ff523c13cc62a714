from datetime import timedelta

import pytest
from django.apps import apps
from django.utils import timezone

from attribution.maintenance import tasks


@pytest.fixture
def holders(clickhouse):
    """Names every table and model that holds a text, also in rows that are only marked as deleted."""

    def find(text):
        search = "SELECT 1 FROM {} WHERE position(toString(tuple(*)), {{text:String}}) SETTINGS apply_deleted_mask = 0"
        tables = [name for (name,) in clickhouse.rows("SHOW TABLES")]
        found = {table for table in tables if clickhouse.rows(search.format(table), {"text": text})}
        return found | {model.__name__ for model in apps.get_models() if text in str(list(model.objects.values()))}

    return find


@pytest.fixture
def maintain():
    """One round of the job."""
    return lambda minutes_on=0: tasks.advance(timezone.now() + timedelta(minutes=minutes_on))
