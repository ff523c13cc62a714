from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.module_loading import import_string

from attribution.drift.schedule import evaluate_due
from attribution.investigations.endpoint import OPENAI, Endpoint
from attribution.jobs.celery import app
from ingest.store.client import ClickHouse
from tests.support.faults import arrive, turn


def test_idle_jobs_ask_no_more_of_the_stores_with_more_projects(make_project, settings, monkeypatch):
    settings.MODEL_ENDPOINT = Endpoint("http://model.invalid", "unasked", "", OPENAI)
    app.loader.import_default_modules()
    frequent = [import_string(name) for name, entry in app.conf.beat_schedule.items() if entry["schedule"] <= 60]
    asked, rows = [], ClickHouse.rows
    # As on a server, where no answer is kept.
    monkeypatch.setattr(ClickHouse, "poll", lambda self, _, *query: self.rows(*query))
    monkeypatch.setattr(ClickHouse, "rows", lambda *query: asked.append(1) or rows(*query))

    def questions_after_adding(*slugs):
        for slug in slugs:
            arrive(make_project(slug), turn("planner"))
        evaluate_due(timezone.now() - timedelta(minutes=1), budget_seconds=600)
        for job in frequent * 3:
            job()
        asked.clear()
        with CaptureQueriesContext(connection) as relational:
            for job in frequent:
                job()
        return len(asked), len(relational)

    assert questions_after_adding("a") == questions_after_adding("b", "c", "d")
