import re
from typing import Any
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.urls import reverse
from rest_framework import serializers

from attribution.explore.models import MAX_VIEWS, Page, SavedView
from attribution.projects.models import Project
from attribution.runs.queries.row_filter import MAX_VALUE_LENGTH
from attribution.runs.queries.run_filter import RunFilter
from attribution.web.links import RANGE_PARAMS

PARAMETERS: dict[str, tuple[str, ...]] = {
    Page.EXPLORE: ("measure", "by", "min_runs", *RANGE_PARAMS, *RunFilter.names()),
    Page.RUNS: ("sort", *RANGE_PARAMS, *RunFilter.names()),
}
_NAMING = ("q", "attribute", "user", "conversation", "group")
_VIEWS: dict[str, str] = {Page.EXPLORE: "explore:page", Page.RUNS: "runs:list"}


class NewView(serializers.Serializer[None]):
    name = serializers.CharField(max_length=80)
    page = serializers.ChoiceField(Page.values, default=Page.EXPLORE)
    parameters = serializers.DictField(
        child=serializers.CharField(max_length=MAX_VALUE_LENGTH), help_text="Those of the page's address."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if unknown := sorted(attrs["parameters"].keys() - PARAMETERS[attrs["page"]]):
            raise serializers.ValidationError({"parameters": f"This page takes no {', '.join(unknown)}."})
        saved = self.context["project"].saved_views
        if saved.filter(name=attrs["name"]).exists():
            raise serializers.ValidationError(f"A view named “{attrs['name']}” exists. Choose another name.")
        if saved.count() >= MAX_VIEWS:
            raise serializers.ValidationError(f"A project keeps up to {MAX_VIEWS} views. Remove one first.")
        return attrs


def save(project: Project, wanted: dict[str, Any], by: User | None) -> SavedView:
    # Two requests at once can both pass the check that the name is free.
    return project.saved_views.get_or_create(name=wanted["name"], defaults=wanted | {"created_by": by})[0]


def path_of(project: Project, view: SavedView) -> str:
    # PostgreSQL does not keep the order of a JSON object's keys.
    query = [(name, view.parameters[name]) for name in PARAMETERS[view.page] if name in view.parameters]
    return f"{reverse(_VIEWS[view.page], args=[project.slug])}?{urlencode(query)}".removesuffix("?")


def forget(project: Project, mention: re.Pattern[str]) -> None:
    """Removes the views that filter by an id which is being deleted."""
    for view in project.saved_views.all():
        if any(mention.search(view.parameters.get(name, "")) for name in _NAMING):
            view.delete()
