from typing import TypedDict

from rest_framework.request import Request
from rest_framework.response import Response

from attribution.api.base import ProjectAPIView
from attribution.api.openapi import operation
from attribution.runs.queries.status import count_spans, stored_bytes
from attribution.trace_store import clickhouse
from ingest.store.arrivals import count_waiting


class Status(TypedDict):
    spans: int
    stored_bytes: int
    pending: int


class StatusView(ProjectAPIView):
    @operation("How much is stored, and how much waits", answer=Status)
    def get(self, request: Request) -> Response:
        """`spans` and `pending` (traces that wait for a digest) are the project's; `stored_bytes` is the server's."""
        pending = count_waiting(clickhouse(), self.project.id)
        return Response(Status(spans=count_spans(self.project.id), stored_bytes=stored_bytes(), pending=pending))
