import logging
import time

from django.conf import settings
from django.utils import timezone

from attribution.jobs.leases import lease
from attribution.jobs.periodic import periodic
from attribution.sources import folder, intake, ledger
from attribution.sources.pull.puller import Puller
from ingest.store.errors import Overloaded, StorageUnavailable

logger = logging.getLogger(__name__)


@periodic(seconds=1, queue="ingest")
def read_watched_folder() -> None:
    with lease("watched-folder") as held:
        if held:
            try:
                folder.scan(time.time())
            except (Overloaded, StorageUnavailable) as error:
                logger.warning("The watched folder will be read again later: %s", error)


@periodic(seconds=5, queue="ingest")
def prepare_new_projects() -> None:
    intake.store_missing_rules()


@periodic(seconds=600, queue="ingest")
def prune_ledger() -> None:
    ledger.prune(timezone.now())


def _schedule(puller: Puller) -> None:
    def pull() -> None:
        puller.take_turn(timezone.now())

    pull.__name__ = f"pull_{puller.source.name}"
    periodic(seconds=1, queue="ingest")(pull)


# One job for each source, so that a source that hangs holds up no other.
for _source in settings.PULL_SOURCES:
    _schedule(Puller(_source))
