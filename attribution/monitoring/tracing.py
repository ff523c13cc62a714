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
        from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError as error:
        raise ImproperlyConfigured(
            "BACKTRAIL_TRACES_URL needs Backtrail installed with its `tracing` extra."
        ) from error

    class WithoutMessages(BatchSpanProcessor):
        """An exception's message may quote a trace or a search, so only its type is sent."""

        def on_end(self, span: ReadableSpan) -> None:
            events = (event.attributes or {} for event in span.events if event.name == "exception")
            raised = next(({"error.type": event["exception.type"]} for event in events), {})
            bare = ReadableSpan(
                span.name,
                span.context,
                span.parent,
                span.resource,
                {**(span.attributes or {}), **raised},
                kind=span.kind,
                status=trace.Status(span.status.status_code),
                start_time=span.start_time,
                end_time=span.end_time,
                instrumentation_scope=span.instrumentation_scope,
            )
            super().on_end(bare)

    provider = TracerProvider(resource=Resource.create({"service.name": f"backtrail-{role}"}))
    provider.add_span_processor(WithoutMessages(OTLPSpanExporter(endpoint=settings.TRACES_URL)))
    trace.set_tracer_provider(provider)
