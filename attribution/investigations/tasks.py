from django.utils import timezone

from attribution.investigations import queueing, runner, triggers
from attribution.jobs.leases import lease
from attribution.jobs.periodic import periodic


@periodic(seconds=2)
def investigate() -> None:
    runner.start_workers()


@periodic(seconds=4)
def find_work() -> None:
    with lease("investigation-triggers") as held:
        if held:
            triggers.find_work(timezone.now())


@periodic(seconds=3600)
def tidy() -> None:
    queueing.tidy(timezone.now())
