"""Drives pull sources turn by turn."""

from datetime import timedelta

from django.utils import timezone

from attribution import trace_store
from attribution.sources.pull.puller import Puller


class Worker(Puller):
    """Its clock runs ahead, so that no test waits for a poll or a retry to come due."""

    ahead = timedelta()

    def turn(self, seconds_later=61):
        self.ahead += timedelta(seconds=seconds_later)
        self.take_turn(timezone.now() + self.ahead)


def imported_by_name(project):
    return dict(
        trace_store.clickhouse().rows(f"SELECT name, imported FROM records FINAL WHERE project_id = {project.id}")
    )
