from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from attribution.alerts import delivery_log, outbox
from attribution.alerts.forms import DeliveryFilter
from attribution.alerts.models import Delivery, Status
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page

PAGE_SIZE = 50


@project_page()
def overview(request: ProjectRequest) -> HttpResponse:
    chosen = DeliveryFilter(request.GET)
    chosen.full_clean()
    page = Paginator(delivery_log.deliveries(request.project, chosen.cleaned_data), PAGE_SIZE)
    context = {"page": page.get_page(request.GET.get("page")), "chosen": chosen.cleaned_data}
    return render(request, "alerts/deliveries.html", context | {"statuses": Status.choices})


@project_page(Role.ADMIN)
@require_POST
def discard(request: ProjectRequest, delivery_id: int) -> HttpResponse:
    delivery = get_object_or_404(Delivery, channel__project=request.project, pk=delivery_id)
    outbox.discard(delivery)
    audit.record(request, "discarded alert", delivery)
    messages.success(request, "The alert will not be tried again.")
    return redirect("alerts:deliveries", request.project.slug)
