"""Finds traces by an id as people paste it: a trace id, its start, or a span id."""

import re
from typing import Any

from attribution.trace_store import clickhouse, of_project
from ingest.ids import SPAN_ID_BYTES, TRACE_ID_BYTES, typed_id

# An id is often copied together with its name, from a header or a log line.
_LABEL = re.compile(r"""^["']?(trace|span)[ _.-]?(parent|id)["']?\s*[:=]\s*""", re.IGNORECASE)
# Under eight characters it must mix letters and digits, or words and order numbers would match by chance.
_START_OF_AN_ID = re.compile(r"[0-9a-f]{8,32}|(?=.*[a-f])(?=.*[0-9])[0-9a-f]{6,7}")


def pasted_id(text: str) -> str:
    return _LABEL.sub("", text.strip()).strip("\"'").rstrip(".…")


def traces_with_id(text: str, parameters: dict[str, Any], when: str = "true") -> str | None:
    """Selects `trace_id` and `found_span`, or is None where the text cannot be an id."""
    pasted = pasted_id(text)
    digits = typed_id(pasted, TRACE_ID_BYTES) or typed_id(pasted, SPAN_ID_BYTES) or pasted.lower()
    if not _START_OF_AN_ID.fullmatch(digits):
        return None
    parameters["id"] = digits
    by_start = f"""SELECT trace_id, '' AS found_span FROM {of_project("trace_index")}
        AND startsWith(key, {{id:String}}) AND relation = 'self'"""
    if len(digits) != 2 * SPAN_ID_BYTES:
        return by_start
    # Tracers with 64-bit ids show only the second half of a trace id.
    return f"""{by_start} UNION ALL SELECT trace_id, if(span_id = {{id:String}}, span_id, '')
        FROM {of_project("records", when)} AND (span_id = {{id:String}} OR endsWith(trace_id, {{id:String}}))"""


def only_trace_with_id(project_id: int, text: str) -> tuple[str, str] | None:
    """The trace id and, if `text` names a span, its id. None unless exactly one trace matches."""
    parameters: dict[str, Any] = {"project": project_id}
    if not (found := traces_with_id(text, parameters)):
        return None
    rows = clickhouse().rows(f"SELECT trace_id, max(found_span) FROM ({found}) GROUP BY trace_id LIMIT 2", parameters)
    return (rows[0][0], rows[0][1]) if len(rows) == 1 else None
