"""Takes deletions, retention and rebuilds a step further, one at a time and never during a backup."""

from datetime import datetime

from django.utils import timezone

from attribution.jobs.leases import lease
from attribution.jobs.periodic import periodic
from attribution.maintenance import deletions, rebuilds, retention
from attribution.maintenance.store import MAINTENANCE_LEASE
from ingest.store.client import BULK_SECONDS


@periodic(seconds=4, query_seconds=BULK_SECONDS)
def maintain_data() -> None:
    advance(timezone.now())


def advance(now: datetime) -> None:
    with lease(MAINTENANCE_LEASE) as held:
        if not held:
            return
        for deletion in deletions.due(now):
            deletions.advance(deletion, now)
        for rebuild in rebuilds.due():
            rebuilds.advance(rebuild, now)
        # One project a call, read just before use, since an admin may have changed the retention meanwhile.
        if kept := retention.due(now).first():
            retention.apply(kept, now)
