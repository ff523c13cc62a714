"""Takes deletions, retention and rebuilds a step further, one at a time and never during a backup."""

from collections.abc import Iterator
from contextlib import contextmanager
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
    failures: list[Exception] = []
    with lease(MAINTENANCE_LEASE) as held:
        if not held:
            return
        for deletion in deletions.due(now):
            deletions.advance(deletion, now)
        for rebuild in rebuilds.due():
            with _noting(failures):
                rebuilds.advance(rebuild, now)
        # One project a call, read just before use, since an admin may have changed the retention meanwhile.
        tried: list[int] = []
        while kept := retention.due(now).exclude(pk__in=tried).first():
            tried.append(kept.pk)
            with _noting(failures):
                retention.apply(kept, now)
                break
    if failures:
        raise failures[0]


@contextmanager
def _noting(failures: list[Exception]) -> Iterator[None]:
    """One project whose work keeps failing must not keep others' data past its retention."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - raised once the others have had their turn
        failures.append(error)
