from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from prometheus_client import generate_latest
from rest_framework.request import Request

from attribution.api.base import ProjectAPIView
from attribution.monitoring.metrics import Scrape


class MetricsView(ProjectAPIView):
    @extend_schema(exclude=True)
    def get(self, request: Request) -> HttpResponse:
        text = generate_latest(Scrape(self.project))
        return HttpResponse(text, content_type="text/plain; version=0.0.4; charset=utf-8")
