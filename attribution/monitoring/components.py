"""Which of the parts that run the jobs are down. A store that is down fails the request itself, with a 503."""

from dataclasses import dataclass

from django.conf import settings

from attribution.jobs.celery import QUEUES
from attribution.jobs.supervision import recent_ends
from attribution.monitoring.models import Process, Role

WAITS_FOR_QUEUE = {
    "ingest": "Folders and other pull sources are not being read.",
    "analysis": "New runs are stored, but not yet listed or counted.",
    "alerts": "Alerts are not being sent.",
}
WAITS_FOR_JOBS = "Pushed data is still stored, but lists, pull sources and alerts wait."


@dataclass(frozen=True)
class Component:
    name: str
    up: bool
    notice: str


def components() -> list[Component]:
    return _of_processes() + _of_threads() if settings.BROKER_URL else _of_threads()


def _of_threads() -> list[Component]:
    return [
        Component(f"{name}_thread", not ends, f"The {name} thread stopped and was started again. The log says why.")
        for name, ends in recent_ends().items()
    ]


def _of_processes() -> list[Component]:
    alive = list(Process.objects.alive().only("role", "queues", "reaches_broker"))
    worked = {queue for process in alive for queue in process.queues}
    roles = {process.role for process in alive}
    return [
        Component("redis", all(one.reaches_broker for one in alive), f"Redis cannot be reached. {WAITS_FOR_JOBS}"),
        Component("beat", Role.BEAT in roles, f"The scheduler (beat) is not running. {WAITS_FOR_JOBS}"),
        *(
            Component(f"{queue}_worker", queue in worked, f"No {queue} worker is running. {WAITS_FOR_QUEUE[queue]}")
            for queue in QUEUES
        ),
    ]
