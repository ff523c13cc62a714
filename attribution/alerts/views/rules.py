from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from attribution.alerts import announcing, preview
from attribution.alerts.forms import RuleForm
from attribution.alerts.models import Rule
from attribution.alerts.routing import Routes
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page

SHOWN_IN_PREVIEW = 25


@project_page()
def overview(request: ProjectRequest) -> HttpResponse:
    routes = Routes(request.project.id)
    paged = request.project.incidents.active().filter(paged_at__isnull=False)
    unrouted = [incident for incident in paged if not routes.channels_for(incident)] if routes.rules else []
    return render(request, "alerts/rules.html", {"routes": routes, "unrouted": unrouted})


@project_page(Role.ADMIN)
def edit(request: ProjectRequest, rule_id: int | None = None) -> HttpResponse:
    rule = get_object_or_404(request.project.alert_rules, pk=rule_id) if rule_id else Rule(project=request.project)
    is_preview = "HX-Request" in request.headers
    form = RuleForm(request.POST or None, instance=rule, is_preview=is_preview)
    if form.is_valid() and not is_preview:
        with transaction.atomic():
            form.save()
        announcing.catch_up(timezone.now())
        audit.record(request, "changed alert rule" if rule_id else "added alert rule", rule)
        messages.success(request, f"{rule} is saved.")
        return redirect("alerts:rules", request.project.slug)
    escalates = bool(form["escalate_to"].value())
    pages = preview.replay(rule, escalates, timezone.now())
    matched = [page for page in pages if page.matched]
    context = {
        "rule": rule,
        "form": form,
        "days": preview.HISTORY.days,
        "total": len(pages),
        "matched": len(matched),
        "escalated": sum(page.escalated for page in pages) if escalates else None,
        "pages": matched[:SHOWN_IN_PREVIEW],
    }
    return render(request, "alerts/preview.html" if is_preview else "alerts/rule.html", context)


@project_page(Role.ADMIN)
@require_POST
def delete(request: ProjectRequest, rule_id: int) -> HttpResponse:
    rule = get_object_or_404(request.project.alert_rules, pk=rule_id)
    rule.delete()
    audit.record(request, "removed alert rule", rule)
    messages.success(request, f"{rule} is removed.")
    return redirect("alerts:rules", request.project.slug)
