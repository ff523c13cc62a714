"""The settings tabs for evaluator rules and model prices."""

from copy import copy
from typing import Any

from django.contrib import messages
from django.db.models import Manager
from django.forms import BaseModelForm
from django.http import HttpResponse
from django.shortcuts import redirect, render

from attribution import extensions
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.runs.forms import EvaluatorForm, PriceForm


@project_page(post_role=Role.ADMIN)
def evaluators(request: ProjectRequest) -> HttpResponse:
    return _edit(request, request.project.evaluators, EvaluatorForm, "name", "runs/evaluators.html")


@project_page(post_role=Role.ADMIN)
def prices(request: ProjectRequest) -> HttpResponse:
    return _edit(request, request.project.prices, PriceForm, "model", "runs/prices.html")


def _edit(
    request: ProjectRequest, rows: Manager[Any], form_class: "type[BaseModelForm[Any]]", key: str, template: str
) -> HttpResponse:
    """Lists, saves and removes rows. The field `key` identifies each."""
    by_name = {getattr(row, key): row for row in rows.all()}
    if "remove" in request.POST:
        if row := by_name.get(request.POST["remove"]):
            audit.record(request, f"removed {row._meta.verbose_name}", row)
            row.delete()
            extensions.extension(extensions.RULES_CHANGED)(request.project)
        return redirect(request.path)
    edited = request.GET.get("edit", "")
    # A copy, since a form writes even refused values into its row.
    form = form_class(request.POST or None, instance=copy(by_name.get(edited)))
    if form.is_valid() and (name := form.cleaned_data[key]) != edited and name in by_name:
        form.add_error(key, f"{name} has a row already. Edit or remove that one.")
    if form.is_valid():
        which: dict[str, Any] = {key: edited if edited in by_name else name}
        row, _ = rows.update_or_create(defaults=form.cleaned_data, **which)
        audit.record(request, f"saved {row._meta.verbose_name}", row)
        extensions.extension(extensions.RULES_CHANGED)(request.project)
        messages.success(request, f"Saved {row}. Run pages use it at once, and lists and charts are catching up.")
        return redirect(request.path)
    return render(request, template, {"rows": by_name.values(), "form": form})
