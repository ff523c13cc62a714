from dataclasses import dataclass
from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from attribution.api.base import ProjectAPIView
from attribution.api.errors import validated
from attribution.api.openapi import operation
from attribution.api.pagination import paginate
from attribution.explore import queries, saved_views
from attribution.explore.drill_down import Grouping
from attribution.explore.measures import MEASURES, Figures
from attribution.explore.models import SavedView
from attribution.projects import audit
from attribution.projects.addresses import absolute_url
from attribution.runs.api.inputs import RunQuery
from attribution.runs.queries.dimensions import DIMENSIONS, dimension_of
from attribution.runs.queries.row_filter import MAX_VALUE_LENGTH

_BY = f"One of {', '.join(DIMENSIONS)}, or attribute:KEY."


@dataclass(slots=True)
class GroupDocument:
    group: str | None
    value: float | None
    figures: Figures
    filters: dict[str, str] | None


class ExploreQuery(RunQuery):
    measure = serializers.ChoiceField(list(MEASURES), default="runs", help_text="It gives `value` and the order.")
    by = serializers.CharField(required=False, max_length=MAX_VALUE_LENGTH, help_text=f"{_BY} Default: one group.")
    min_runs = serializers.IntegerField(min_value=1, max_value=10**9, default=1, help_text="Hides smaller groups.")

    def validate_by(self, by: str) -> str:
        if not dimension_of(by):
            raise serializers.ValidationError(_BY)
        return by


class ExploreView(ProjectAPIView):
    @operation("Group the runs", query=ExploreQuery, page_of=GroupDocument)
    def get(self, request: Request) -> Response:
        """Highest `value` first. `group` is null for runs with no value. `filters` select a group's runs."""
        query = ExploreQuery(data=request.query_params)
        chosen = query.chosen(self.project)
        by, least_runs = query.validated_data.get("by"), query.validated_data["min_runs"]
        measure = MEASURES[query.validated_data["measure"]]
        if not by:
            whole = queries.totals(chosen)
            return paginate(request, [GroupDocument(None, measure.of(whole), whole, chosen.chosen)])

        def read(limit: int, offset: int) -> list[GroupDocument]:
            if offset > queries.MAX_OFFSET:
                raise serializers.ValidationError(
                    {"offset": f"Only the first {queries.MAX_OFFSET:,} groups are listed."}
                )
            labels, _ = queries.ranked(chosen, by, measure, least_runs, limit, offset)
            filters = Grouping(chosen, by).filters
            return [
                GroupDocument(group.label or None, measure.of(group.figures), group.figures, filters(group.label))
                for group in queries.groups(chosen, by, labels)
            ]

        return paginate(request, read, pinned={"until": chosen.during.end.isoformat()})


class ViewSerializer(serializers.ModelSerializer[SavedView]):
    url = serializers.SerializerMethodField()

    class Meta:
        model = SavedView
        fields = ["id", "name", "page", "parameters", "url", "created_at"]

    def get_url(self, view: SavedView) -> str:
        return absolute_url(self.context["request"], saved_views.path_of(view.project, view))


class SavedViewsView(ProjectAPIView):
    @operation("List saved views", page_of=ViewSerializer)
    def get(self, request: Request) -> Response:
        return paginate(request, self.project.saved_views.all(), self._document)

    @operation("Save a view", body=saved_views.NewView, answer=ViewSerializer, statuses=[201])
    def post(self, request: Request) -> Response:
        wanted = validated(saved_views.NewView(data=request.data, context={"project": self.project}))
        view = saved_views.save(self.project, wanted, self.key.created_by)
        audit.record(request, "saved view", f"#{view.pk}")
        return Response(self._document(view), status=201)

    def _document(self, view: SavedView) -> dict[str, Any]:
        return ViewSerializer(view, context={"request": self.request}).data


class SavedViewView(ProjectAPIView):
    @operation("Remove a saved view")
    def delete(self, request: Request, view_id: int) -> Response:
        get_object_or_404(self.project.saved_views, pk=view_id).delete()
        audit.record(request, "removed view", f"#{view_id}")
        return Response(status=204)
