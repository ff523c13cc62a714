from django import template

from attribution.explore.models import SavedView
from attribution.explore.saved_views import path_of
from attribution.projects.models import Project

register = template.Library()


@register.simple_tag
def saved_views(project: Project) -> list[tuple[SavedView, str]]:
    return [(view, path_of(project, view)) for view in project.saved_views.all()]
