from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from attribution.alerts import channels, outbox
from attribution.alerts.forms import ChannelForm
from attribution.alerts.models import Channel, Status
from attribution.alerts.routing import Routes
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.projects.resent_forms import shows_secret_once


@project_page(post_role=Role.ADMIN)
@shows_secret_once
def overview(request: ProjectRequest) -> HttpResponse:
    form = ChannelForm(request.POST or None, instance=Channel(project=request.project))
    issued = _save(request, form, "added channel")
    if issued == "":
        messages.success(request, f"{form.instance} is added. Send a test to check it.")
        return redirect("alerts:channels", request.project.slug)
    waiting = Count("deliveries", filter=Q(deliveries__status=Status.WAITING))
    listed = request.project.channels.annotate(waiting=waiting).order_by("name", "id")
    context = {
        "channels": listed.prefetch_related("rules", "escalating_rules"),
        "catch_alls": Routes(request.project.id).catch_alls,
        "form": ChannelForm() if issued else form,
        # Shown in this answer, not after a redirect, so that the secret never rests in a session or a cookie.
        "issued": issued,
        "added": form.instance,
    }
    return render(request, "alerts/channels.html", context)


@project_page(Role.ADMIN)
@shows_secret_once
def edit(request: ProjectRequest, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(request.project.channels, pk=channel_id)
    form = ChannelForm(request.POST or None, instance=channel)
    issued = _save(request, form, "changed channel")
    if issued == "":
        messages.success(request, f"{channel} is saved.")
        return redirect("alerts:channels", request.project.slug)
    return render(
        request, "alerts/channel.html", {"channel": channel, "form": form, "issued": issued, "added": channel}
    )


@project_page(Role.RESPONDER)
@require_POST
def test(request: ProjectRequest, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(request.project.channels, pk=channel_id)
    audit.record(request, "tested channel", channel)
    if error := outbox.send_test(channel):
        messages.error(request, f"The test did not reach {channel}. {error}")
    else:
        messages.success(request, f"{channel} accepted the test.")
    return redirect("alerts:channels", request.project.slug)


@project_page(Role.ADMIN)
@require_POST
def delete(request: ProjectRequest, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(request.project.channels, pk=channel_id)
    channel.delete()
    audit.record(request, "removed channel", channel)
    messages.success(request, f"{channel} is removed.")
    return redirect("alerts:channels", request.project.slug)


def _save(request: ProjectRequest, form: ChannelForm, action: str) -> str | None:
    """Returns None if nothing was saved, else the new signing secret, or "" if none was made."""
    if not form.is_valid():
        return None
    try:
        issued = channels.save(form.instance, form.cleaned_data["url"], form.cleaned_data["secret"])
    except ValidationError as error:
        form.add_error(None, error)
        return None
    audit.record(request, action, form.instance, kind=form.instance.kind)
    return issued
