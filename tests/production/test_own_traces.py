import json

import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http import trace_exporter
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from attribution.monitoring.tracing import export_own_traces
from tests.support.processes import wait_for
from tests.support.server import Server, migrated


def test_its_own_spans_are_exported_and_its_log_is_json(server, tmp_path):
    trace_id = "5eed" * 8
    variables = {
        "BACKTRAIL_LOG_FORMAT": "json",
        "BACKTRAIL_TRACES_URL": f"{server.url}/v1/traces",
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{server.key}",
        "OTEL_BSP_SCHEDULE_DELAY": "200",
        "OTEL_TRACES_SAMPLER": "parentbased_always_off",
    }
    with Server(migrated(tmp_path), **variables) as traced:
        traced.api.get("/api/v1/runs", headers={"traceparent": f"00-{trace_id}-{'1' * 16}-01"}).raise_for_status()

        def names():
            return {span["name"] for span in server.api.get(f"/api/v1/traces/{trace_id}").json().get("spans", [])}

        wait_for(lambda: names() == {"GET /api/v1/runs", "clickhouse"})
        assert any(traced.setup_url in json.loads(line)["message"] for line in traced.output.splitlines())


def test_a_failed_span_names_its_error_without_the_message(settings, monkeypatch):
    exporter, providers = InMemorySpanExporter(), []
    settings.TRACES_URL = "http://127.0.0.1/v1/traces"
    monkeypatch.setattr(trace_exporter, "OTLPSpanExporter", lambda endpoint: exporter)
    monkeypatch.setattr(trace, "set_tracer_provider", providers.append)
    export_own_traces("web")
    with pytest.raises(KeyError), providers[0].get_tracer("jobs").start_as_current_span("digest"):
        raise KeyError("anna@example.com")
    providers[0].shutdown()
    (span,) = exporter.get_finished_spans()
    assert "anna" not in span.to_json()
    assert (span.name, span.status.is_ok, span.attributes) == ("digest", False, {"error.type": "KeyError"})
