from django.urls import path

from attribution.runs import api as api_routes
from attribution.runs.views import compare, judging, listing, run, settings

app_name = "runs"

pages = [
    path("find", listing.find, name="find"),
    path("runs", listing.runs, name="list"),
    path("runs/arrival", listing.arrival, name="arrival"),
    path("runs/<str:trace_id>", run.detail, name="detail"),
    path("runs/<str:trace_id>/spans", run.search_spans, name="search_spans"),
    path("runs/<str:trace_id>/spans/<str:span_id>", run.span, name="span"),
    path("runs/<str:trace_id>/trail", run.value_trail, name="trail"),
    path("runs/<str:trace_id>/compare", compare.side_by_side, name="compare"),
    path("runs/<str:trace_id>/outcome", judging.outcome, name="outcome"),
    path("runs/<str:trace_id>/review", judging.review, name="review"),
    path("runs/<str:trace_id>/undo", judging.undo, name="undo"),
    path("settings/evaluators", settings.evaluators, name="evaluators"),
    path("settings/prices", settings.prices, name="prices"),
]

api = api_routes.urlpatterns
