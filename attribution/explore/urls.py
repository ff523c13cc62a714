from django.urls import path

from attribution.explore import views
from attribution.explore.api import ExploreView, SavedViewsView, SavedViewView

app_name = "explore"

pages = [
    path("explore", views.explore, name="page"),
    path("explore/attributes", views.attributes, name="attributes"),
    path("explore/views", views.save, name="save"),
    path("explore/views/<int:view_id>/remove", views.remove, name="remove"),
]

api = [
    path("explore", ExploreView.as_view(), name="groups"),
    path("views", SavedViewsView.as_view(), name="views"),
    path("views/<int:view_id>", SavedViewView.as_view(), name="view"),
]
