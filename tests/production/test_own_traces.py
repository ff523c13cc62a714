import json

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
