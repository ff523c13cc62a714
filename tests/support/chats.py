"""Chat logs and exports, and what is read from them."""

import io
import json
from pathlib import Path

import zstandard

from attribution.analysis.conversations import analyse_conversations
from attribution.analysis.rules import Rules
from attribution.analysis.runs.membership import split_runs
from ingest.files import read_batches
from ingest.records import Records

EXPORTS = Path(__file__).parent.parent / "fixtures" / "exports"


def export(name):
    return zstandard.decompress((EXPORTS / f"{name}.zst").read_bytes())


def jsonl(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents).encode()


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def asks(call_id, tool, **arguments):
    call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return said("assistant", None, tool_calls=[call])


def bike_chat(price="38.50"):
    """The second answer rests on what a tool returned in the first run."""
    return [
        said("system", "You sell bicycle parts."),
        said("user", "What does a chain for bike B-417 cost?"),
        asks("c1", "part_price", bike="B-417"),
        said("tool", '{"part": "CH-90211", "price": 38.5}', tool_call_id="c1"),
        said("assistant", f"A chain for bike B-417 costs ${price}."),
        said("user", "What is its part number?"),
        said("assistant", "It is CH-90211."),
    ]


def read(data):
    """Distinct records, and the problems as text."""
    batches = list(read_batches(io.BytesIO(data), "f"))
    spans = {(span.trace_id, span.span_id): span for batch in batches for span in batch.records.spans}
    events = [event for batch in batches for event in batch.records.events]
    return Records(list(spans.values()), events), [str(problem) for batch in batches for problem in batch.problems]


def analysed(data):
    records, problems = read(data)
    assert problems == []
    return list(analyse_conversations(split_runs(records), Rules()))
