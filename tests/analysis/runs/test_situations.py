"""Runs recorded from real libraries. See tests/fixtures/situations/README.md."""

import gzip
from pathlib import Path

import pytest

from attribution.analysis.model import StopKind
from attribution.analysis.runs.assemble import build_run
from attribution.analysis.runs.membership import is_run, split_runs
from ingest.otlp import PROTOBUF, decode_traces

FILES = sorted((Path(__file__).parents[2] / "fixtures" / "situations").glob("*.pb.gz"))
STOPS = {
    **dict.fromkeys(("approval", "interrupted", "raised"), StopKind.WAITING),
    **dict.fromkeys(("guard_in", "guard_out"), StopKind.GUARDRAIL),
    "cancelled": StopKind.CANCELLED,
}
UNSEEN = {
    **dict.fromkeys(("search", "lone_search"), "provider"),
    **dict.fromkeys(("long", "lone_long"), "dropped"),
    "image": "an image",
    "lone_pdf": "a file",
}
MODEL_CALLS = {"handoff": 2, "cancelled": 0, "guard_in": 0}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_recorded_situation_is_read_as_it_happened(path):
    situation = path.name.removesuffix(".pb.gz").partition("-")[2]
    records = decode_traces(gzip.decompress(path.read_bytes()), PROTOBUF).records
    (run,) = map(build_run, filter(is_run, split_runs(records)))
    assert len(run.turns) == (2 if situation == "handoff" else 1)
    assert (run.stop and run.stop.kind) == STOPS.get(situation)
    assert run.result == (None if situation in STOPS else "It costs $41.90.")
    assert not any([run.error, run.capture_hint, *(work.error for work in (*run.turns, *run.steps))])
    assert not any(map(run.failed, run.spans))
    calls, cached = MODEL_CALLS.get(situation, 1), sum(step.token_shares.cache_read for step in run.steps)
    assert (run.input_tokens, cached, run.output_tokens) == (100 * calls, 60 * calls, 10 * calls)
    unseen = [phrase for step in run.steps for phrase in step.unseen()]
    assert [UNSEEN[situation] in phrase for phrase in unseen] == ([True] if situation in UNSEEN else [])
