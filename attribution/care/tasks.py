from django.utils import timezone

from attribution.care import upkeep
from attribution.jobs.periodic import periodic
from ingest.store.client import BULK_SECONDS


@periodic(seconds=4, query_seconds=BULK_SECONDS)
def care_for_data() -> None:
    upkeep.advance(timezone.now())
