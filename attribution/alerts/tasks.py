from django.utils import timezone

from attribution.alerts import announcing, escalation, outbox, silences
from attribution.alerts.watch.channels import watch_channels
from attribution.alerts.watch.digest import watch_digest
from attribution.alerts.watch.traffic import watch_traffic
from attribution.jobs.leases import lease
from attribution.jobs.periodic import periodic


@periodic(seconds=2, queue="alerts")
def deliver() -> None:
    outbox.start_senders()


@periodic(seconds=20, queue="alerts")
def follow_up() -> None:
    silences.release(timezone.now())
    announcing.catch_up(timezone.now())
    escalation.escalate(timezone.now())


@periodic(seconds=60, queue="alerts")
def watch_sources_and_channels() -> None:
    watch_traffic(timezone.now())
    watch_channels(timezone.now())


# A job of its own, since it is the only one here that can hang on ClickHouse.
@periodic(seconds=60, queue="alerts")
def watch_storage() -> None:
    with lease("digest-watch") as held:
        if held:
            watch_digest(timezone.now())


@periodic(seconds=3600, queue="alerts")
def prune_outbox() -> None:
    outbox.prune(timezone.now())
