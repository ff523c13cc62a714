"""Readiness, for orchestrators. It asks no store, so it answers while one is busy or down."""

from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from attribution.jobs import supervision


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """The server takes no request before its migrations have run. Only a fault that it cannot mend gets a 503."""
    if restarted := {name: ends for name, ends in supervision.recent_ends().items() if ends}:
        failing = supervision.is_failing()
        body = {"status": "failing" if failing else "degraded", "restarted": restarted}
        return JsonResponse(body, status=503 if failing else 200)
    return JsonResponse({"status": "ready"})
