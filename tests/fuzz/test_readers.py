"""Damaged input is read or refused. No other exception escapes, and what is read can be stored."""

import gzip
import io
import json
from contextlib import suppress
from pathlib import Path

import pytest
import zstandard

from attribution.analysis.contracts.book import ContractBook
from attribution.analysis.contracts.problems import ContractError
from attribution.analysis.contracts.reading import load_contracts, read_contracts
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.demo.company import CONTRACTS
from attribution.trace_store import writer
from ingest.files import read_batches
from ingest.records import Records
from tests.support.contracts import quote_run
from tests.support.damage import ODD_IN_TEXT, damaged, damaged_bytes
from tests.support.otlp import as_json, as_protobuf, logs_document, pairs, report, sent_span, traces_document
from tests.support.spans import records

ROUNDS = 100
REPORT = report(timestamp="2026-03-31 14:02", latency_overhead_ms=4.5, contract_version=3, field="a", span_id="ab" * 8)
VIOLATION = {"timeUnixNano": "5", "attributes": pairs({name: str(value) for name, value in REPORT.items()})}
VALUES = {"a": {"intValue": "1"}, "b": {"doubleValue": 0.5}, "c": {"arrayValue": {"values": [{"bytesValue": "AA=="}]}}}
TRACES = traces_document(
    sent_span(
        VALUES | {"session.id": "c-1", "upstream_trace_id": "cd" * 16},
        kind=2,
        status={"code": 2, "message": "down"},
        events=[VIOLATION | {"name": "contract.violation"}],
        links=[{"traceId": "ab" * 16, "spanId": "ab" * 8}],
    )
)
LOGS = logs_document(VIOLATION | {"eventName": "contract.violation"}, {"traceId": "ab" * 16, "body": VALUES["c"]})
TRAJECTORY = json.loads((Path(__file__).parents[1] / "fixtures" / "trajectory.json").read_text())
DOCUMENTS = {"traces": TRACES, "logs": LOGS, "violations": [REPORT, REPORT], "trajectory": TRAJECTORY}
FILES = {
    "json": as_json(TRACES, indent=1),
    "lines": b"\n".join(map(as_json, [TRACES, LOGS, REPORT])),
    "protobuf": as_protobuf(TRACES),
    "prefixed": b"".join(len(body).to_bytes(4) + body for body in map(as_protobuf, [TRACES, LOGS])),
    "csv": "\n".join(",".join(map(str, row)) for row in [REPORT, REPORT.values(), REPORT.values()]).encode(),
    "gzip": gzip.compress(as_json(TRACES), mtime=0),
    "zstd": zstandard.compress(as_protobuf(LOGS)),
}


def read_and_store(project, files):
    found = Records()
    for data in files:
        for batch in read_batches(io.BytesIO(data), "file"):
            found.extend(batch.records)
            for problem in batch.problems:
                assert str(problem).encode()
    writer().write(project.id, found)
    return found


@pytest.mark.parametrize("name", DOCUMENTS)
def test_documents_with_odd_values(name, project, random):
    files = [as_json(damaged(DOCUMENTS[name], random, 0.03, ODD_IN_TEXT)) for _ in range(ROUNDS)]
    assert read_and_store(project, files)


@pytest.mark.parametrize("name", FILES)
def test_files_with_damaged_bytes(name, project, random):
    assert read_and_store(project, [FILES[name], *(damaged_bytes(FILES[name], random) for _ in range(ROUNDS))])


def test_a_damaged_contract_is_refused_or_can_judge_a_run(random):
    texts = [path.read_bytes() for path in sorted(CONTRACTS.iterdir())]
    documents = [contract.document() for contract in load_contracts(CONTRACTS)]
    judged = 0
    for _ in range(ROUNDS):
        odd = as_json(damaged(random.choice(documents), random, 0.02, ODD_IN_TEXT))
        for text in (odd, damaged_bytes(random.choice(texts), random)):
            with suppress(ContractError):
                for contract in read_contracts(text):
                    run = records(*quote_run(worker=contract.worker))
                    judged += len(analyse(run, Rules(contracts=ContractBook.of([contract]))).checks)
    assert judged


@pytest.mark.parametrize("signal", ["resourceSpans", "resourceLogs"])
def test_half_a_surrogate_pair_in_place_of_an_object_is_a_problem(signal):
    [batch] = read_batches(io.BytesIO(as_json({signal: ["\ud800"]})), "file")
    assert "not an OTLP export request" in str(*batch.problems)
