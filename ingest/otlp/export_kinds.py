"""How each OTLP signal is decoded and answered, whatever the transport."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from ingest.decoded import Decoded
from ingest.otlp.decode import decode_logs, decode_metrics, decode_traces


@dataclass(frozen=True)
class Signal:
    decode: Callable[[bytes, str], Decoded]
    response_type: Any
    rejected_field: str

    def response(self, decoded: Decoded) -> Message:
        partial = {self.rejected_field: decoded.rejected, "error_message": decoded.message}
        response: Message = self.response_type(partial_success=partial if decoded.reasons else None)
        return response

    def read_response(self, body: bytes) -> tuple[int, str]:
        """How many records a server rejected, and why."""
        partial = self.response_type.FromString(body).partial_success
        return getattr(partial, self.rejected_field), partial.error_message


SIGNALS = {
    "traces": Signal(decode_traces, ExportTraceServiceResponse, "rejected_spans"),
    "logs": Signal(decode_logs, ExportLogsServiceResponse, "rejected_log_records"),
    "metrics": Signal(decode_metrics, ExportMetricsServiceResponse, "rejected_data_points"),
}
