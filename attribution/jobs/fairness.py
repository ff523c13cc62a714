"""Keeps one project's backlog from delaying another's work."""

from typing import Any, TypeVar, cast

from django.db.models import F, Model, QuerySet, Window
from django.db.models.functions import RowNumber

Row = TypeVar("Row", bound=Model)


def in_turns(rows: QuerySet[Row], *order: Any) -> QuerySet[Row]:
    """Each project's first row in this order, then each project's second, and so on."""
    place = Window(RowNumber(), partition_by=F("project_id"), order_by=[*order, "pk"])
    return cast("QuerySet[Row]", rows.annotate(turn=place).order_by("turn", *order, "pk"))
