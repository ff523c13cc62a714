from django.utils import timezone

from attribution.jobs.periodic import periodic
from attribution.monitoring.clock import follow_clickhouse_clock, follow_clock


@periodic(seconds=5, queue="alerts")
def watch_clock() -> None:
    follow_clock(timezone.now())
    follow_clickhouse_clock()
