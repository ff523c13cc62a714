"""A page that no channel was set to get goes out once one is, if the incident is still unanswered."""

from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef

from attribution.alerts.announcing import queue_page
from attribution.alerts.models import PAGES, Channel, Delivery
from attribution.alerts.routing import Routes
from attribution.incidents.models import Incident


def catch_up(now: datetime) -> None:
    sent = Delivery.objects.filter(incident=OuterRef("pk"), episode=OuterRef("opened_at"), event__in=PAGES)
    untold = Incident.objects.unacknowledged().exclude(Exists(sent))
    with_channels = untold.filter(project__in=Channel.objects.values("project"))
    for project_id in set(with_channels.values_list("project_id", flat=True)):
        routes = Routes(project_id)
        for routed in [each for each in untold.filter(project_id=project_id) if routes.channels_for(each)]:
            with transaction.atomic():
                # Asked again once the lock is held, against an acknowledgement or a second worker.
                list(Incident.objects.select_for_update().filter(pk=routed.pk))
                for incident in untold.filter(pk=routed.pk):
                    queue_page(incident, routes, now)
