"""Exports Backtrail's own spans, which opentelemetry-api otherwise drops."""

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from opentelemetry import trace


def export_own_traces(role: str) -> None:
    """Uses its own setting, since a shell's OTEL_EXPORTER_* variables often point at this very server."""
    if not settings.TRACES_URL:
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError as error:
        raise ImproperlyConfigured(
            "BACKTRAIL_TRACES_URL needs Backtrail installed with its `tracing` extra."
        ) from error
    provider = TracerProvider(resource=Resource.create({"service.name": f"backtrail-{role}"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint=settings.TRACES_URL)))
    trace.set_tracer_provider(provider)
